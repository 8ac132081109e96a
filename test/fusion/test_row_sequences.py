"""Kernels that take their rows together give the bits that they give one after the other."""

import torch
from counting import launches_of, peak_of
from harness import DEVICE, Match, assert_same_values, cases, fusion
from inputs import sample

from torch_ext.bench.operators.workloads import layer_norm, nearest_neighbour, softmax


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


def rms_norm(x):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * x[0, 0]


@cases(
    "program",
    {
        "softmax": softmax,
        "masked_softmax": lambda x: softmax(x * 0.5 + x[:, :1]),
        "layer_norm": lambda x: layer_norm(x, x[0, 0], x[-1, -1]),
        "rms_norm": rms_norm,
        "in_half": lambda x: softmax(x.half()).float(),
        "native_log_softmax": lambda x: x.log_softmax(-1),
    },
)
@cases("shape", [(1, 1, 5), (3, 7, 33), (2, 150, 64), (5, 2, 301), (2, 3, 1030)])
def test_a_row_program_is_one_launch(program, shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    assert launches_of(program, x.to(DEVICE)) == 1
    fused = program(x.to(DEVICE))
    with fusion(False):
        assert_same_values(fused, program(x.to(DEVICE)))
    tolerance = 1e-3 if fused.equal(fused.half().float()) else 1e-5
    torch.testing.assert_close(fused.cpu(), program(x), rtol=tolerance, atol=tolerance)


def test_a_row_of_one_element_is_searched_and_gathered_from():
    def program(x):
        below = torch.searchsorted(x.amax(1, keepdim=True) * 0.5, x)
        return below + x.amin(1, keepdim=True).gather(1, below * 0)

    x = torch.randn(70, 9, generator=torch.Generator().manual_seed(0))
    assert_same_values(program(x.to(DEVICE)), program(x))


def test_a_reduction_over_a_broadcast_does_not_build_it():
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.randint(99, (count, 16), generator=generator).float() for count in (300, 200))
    on_device = a.to(DEVICE), b.to(DEVICE)
    assert launches_of(nearest_neighbour, *on_device) == 1
    assert peak_of(nearest_neighbour, *on_device) <= 300 * 200 * 4 + 8192
    for result, expected in zip(
        nearest_neighbour(*on_device), nearest_neighbour(a, b), strict=True
    ):
        assert_same_values(result, expected)


def test_a_temporary_exists_only_for_the_rows_in_flight():
    """It is 32 MiB as a whole, which is more than a GPU takes at a time too."""

    def largest_gaps(points):
        gaps = (points[:, None] - points[None]).amax(-1)
        return gaps.amax(1)

    points = torch.rand(2048, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert peak_of(largest_gaps, points.to(DEVICE)) <= 25 << 20
    assert_same_values(largest_gaps(points.to(DEVICE)), (points - points.amin(0)).amax(1))


def test_a_broadcast_value_follows_its_rows():
    x, column = sample((7, 3000)), sample((7, 1), seed=1)
    result = x.to(DEVICE) + (column.to(DEVICE).expand(7, 3000) * 2).abs()
    assert torch.equal(result.cpu(), x + (column * 2).abs())
