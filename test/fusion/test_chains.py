"""A chain of cheap steps, which becomes machine code on the host, gives the steps' own bits."""

import random

import pytest
import torch
from harness import DEVICE, assert_same_values, cases, fusion
from inputs import sample

pytestmark = pytest.mark.loops

STEPS = [
    torch.add,
    torch.sub,
    torch.mul,
    torch.div,
    torch.minimum,
    torch.maximum,
    lambda a, b: torch.add(a, b, alpha=0.3),
    lambda a, b: 0.7 - a,
    lambda a, b: -a,
    lambda a, b: a.abs().sqrt(),
    lambda a, b: a.half().to(a.dtype),
    lambda a, b: a.tanh(),
]


@cases("dtype", [torch.float16, torch.float32, torch.float64])
@cases("seed", range(12))
def test_a_random_chain(dtype, seed):
    def run():
        generator = random.Random(seed)
        shape = generator.choice([(3, 1100), (40, 30), (2, 320)])
        shapes = [shape, shape, shape[1:], (shape[0], 1), ()]
        values = [sample(each, dtype, seed=i).to(DEVICE) for i, each in enumerate(shapes)]
        for _ in range(generator.randint(2, 30)):
            # One operand is whole, so that no result is a broadcast's.
            whole = generator.choice(values[:2] + values[5:])
            operands = generator.sample([whole, generator.choice(values)], 2)
            values.append(generator.choice(STEPS)(*operands).expand(shape))
        return [*generator.sample(values[5:], 2), values[-1]]

    fused = run()
    with fusion(False):
        for result, expected in zip(fused, run(), strict=True):
            assert_same_values(result, expected)


@cases("alive", [5, 12, 20, 40])
def test_more_values_than_registers(alive):
    def run(x):
        terms = [x * (k + 0.5) for k in range(alive)]
        return sum(terms[1:], terms[0]) * terms[0]

    x = sample((700,))
    assert_same_values(run(x.to(DEVICE)), run(x))
