"""Fusion changes no bit of any program's results. --programs and --seed choose the programs."""

import random

import random_programs
from harness import DEVICE, Match, assert_same_tensor, fusion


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
