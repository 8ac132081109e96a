"""Fusion changes no bit of any program's results. --programs and --seed choose the programs."""

import random

import pytest
import random_programs
from harness import DEVICE, Match, assert_same_tensor, fusion, jit


def test_fused_equals_unfused_equals_cpu(program_seed):
    exact = random.Random(f"exact {program_seed}").random() < 0.5
    source = random_programs.write(program_seed, exact)
    print(source)  # Shown if the test fails.

    with fusion(False):
        unfused = random_programs.run(source, DEVICE)
    with fusion(True):
        fused = random_programs.run(source, DEVICE)
    for result, expected in zip(fused, unfused, strict=True):
        assert_same_tensor(result, expected)

    if exact:
        for result, expected in zip(fused, random_programs.run(source, "cpu"), strict=True):
            assert_same_tensor(result, expected, Match.VALUE)


@pytest.mark.large
def test_generated_code_equals_the_interpreter(program_seed):
    source = random_programs.write(program_seed, exact=False)
    print(source)

    def run(mode):
        with jit(mode):
            return [result.cpu() for result in random_programs.run(source, DEVICE)]

    for result, expected in zip(run("always"), run("never"), strict=True):
        assert_same_tensor(result, expected)
