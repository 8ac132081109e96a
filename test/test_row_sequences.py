"""Kernels that take their rows together give the bits that they give one after the other."""

import torch
from harness import DEVICE, Match, assert_same_values, cases, fusion
from inputs import sample


def standardised(x):
    centred = x - x.mean(1, keepdim=True)
    return centred / centred.square().mean(1, keepdim=True).sqrt()


def updated_in_place(x):
    x.sub_(x.amax(1, keepdim=True)).mul_(x.amin(1, keepdim=True))
    return x


def overwrites_other_rows(x):
    highest = x.amax(1, keepdim=True)
    x.copy_(highest.flip(0))
    return x


@cases(
    "program",
    {
        "softmax": lambda x: x.softmax(1),
        "standardised": standardised,
        "in_place": updated_in_place,
        "reads_other_rows": lambda x: x - x.amax(1, keepdim=True).flip(0),
        "reads_by_column": lambda x: x - x.amax(1),
        "overwrites_other_rows": overwrites_other_rows,
        "gathers": lambda x: x.amax(1)[x.argmin(1)],
    },
)
def test_fused_equals_unfused(program):
    x = sample((400, 400))
    fused = program(x.to(DEVICE))
    with fusion(False):
        assert_same_values(fused, program(x.to(DEVICE)))
    assert_same_values(fused, program(x.clone()), Match.CLOSE)


def test_a_broadcast_value_follows_its_rows():
    x, column = sample((7, 3000)), sample((7, 1), seed=1)
    result = x.to(DEVICE) + (column.to(DEVICE).expand(7, 3000) * 2).abs()
    assert torch.equal(result.cpu(), x + (column * 2).abs())
