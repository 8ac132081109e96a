"""Maps, reductions, scans and row sequences on a GPU: their sectors, threads and order."""

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, fusion
from torch.nn import functional as F
from tracing import trace

pytestmark = pytest.mark.skipif(torch.ext.target() != "cuda", reason="needs the CUDA target")

LOGITS = "x = randn(1024, 50257)"
NORM = "x, w, b = randn(16384, {0}), randn({0}), randn({0})", "F.layer_norm(x, w.shape, w, b)"


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@cases(
    "setup, program",
    {
        "odd_rows_sum": (LOGITS, "x.sum(1)"),
        "odd_rows_argmax": (LOGITS, "x.argmax(1)"),
        "odd_columns_sum": (LOGITS, "x.sum(0)"),
        "odd_rows_bias": (f"{LOGITS}; bias = randn(50257)", "x + bias"),
        "odd_rows_softmax": (LOGITS, "x.softmax(1)"),
        "odd_rows_log_softmax": (LOGITS, "x.log_softmax(1)"),
        "misaligned": ("x = randn(16 * M)", "x[1:] + 1"),
        "misaligned_sum": ("x = randn(16 * M)", "x[1:].sum()"),
        "transposed": ("x = randn(4096, 4096)", "x.t().contiguous()"),
        "transposed_odd": ("x = randn(4095, 4097)", "x.t().contiguous()"),
        "transposed_halves": ("x = randn(4096, 4096).half()", "x.t().contiguous()"),
        "transposed_term": ("x, y = randn(2, 4096, 4096)", "x + y.t()"),
        "channels_first": ("x = randn(64, 224, 224, 3)", "x.permute(0, 3, 1, 2).contiguous()"),
        "softmax": ("x = randn(16384, 1024)", "x.softmax(1)"),
        "layer_norm_768": (NORM[0].format(768), NORM[1]),
        "layer_norm_4096": (NORM[0].format(4096), NORM[1]),
    },
)
def test_few_more_sectors_move_than_must(setup, program):
    counts = trace(setup, program)
    assert counts.is_complete
    assert counts.moved_bytes <= 1.3 * counts.least_bytes


@cases("shape", [(1, 1 << 20), (32, 1 << 15), (1024, 1024), (63, 16700), (1 << 18, 4)])
@cases("program", ["x.neg()", "x.sum(0)", "x.sum(1)", "x.cumsum(0)", "x.cumsum(1)"])
def test_a_million_elements_have_a_thread_for_every_16(shape, program):
    [*_, launch] = trace(f"x = randn{shape}", program).launches
    assert launch.threads >= shape[0] * shape[1] / 16
    assert launch.steps <= 1024


def heavy(x):
    return (x.sin() + (2 * x).sin() * x.cos()).tan().cos()


@cases("shape", [(50, 4), (9, 24), (5, 132), (3, 1028), (2, 20_000), (1, 70_001), (700, 12)])
@cases(
    "function",
    {
        "rows": lambda x: x.sum(1),
        "columns": lambda x: x.sum(0),
        "argmax": lambda x: x.round().argmax(1),
        "scan_of_rows": lambda x: x.cumsum(1),
        "scan_of_columns": lambda x: x.cumsum(0),
        "softmax": lambda x: x.softmax(1),
    },
)
def test_stripes_combine_in_the_order_of_whole_runs(function, shape):
    values = randn(1 + shape[0] * shape[1])
    misaligned = values.to(DEVICE)[1:].view(shape)
    aligned = values[1:].view(shape).to(DEVICE)
    assert_same_values(function(misaligned), function(aligned))
    expected = function(values[1:].view(shape).double())
    torch.testing.assert_close(
        function(aligned).cpu().double(), expected.double(), rtol=1e-5, atol=1e-3
    )


@cases("shape", [(12, 260), (7, 33)])
@cases(
    "function",
    {
        "rows": lambda x: heavy(x).sum(1),
        "columns": lambda x: heavy(x).amax(0),
        "scan": lambda x: heavy(x).cumsum(1),
        "sequence": lambda x: heavy(x - heavy(x).mean(1, keepdim=True)),
    },
)
def test_a_heavy_program_gives_the_bits_of_its_operators(function, shape):
    x = randn(*shape).to(DEVICE)
    fused = function(x).cpu()
    with fusion(False):
        assert_same_values(fused, function(x))


@cases(
    "shape, order",
    [
        ((128, 160), (1, 0)),
        ((131, 157), (1, 0)),
        ((3, 6000), (1, 0)),
        ((6000, 3), (1, 0)),
        ((2, 9, 1000), (0, 2, 1)),
        ((37, 11, 45), (2, 1, 0)),
    ],
)
@cases("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.complex128])
def test_tiles_turn_every_element(dtype, shape, order):
    x = (randn(*shape) * 40).abs().to(dtype).permute(order)
    y = (randn(*x.shape, seed=1) * 40).abs().to(dtype)
    assert_matches_cpu(lambda x, y: y + x + x.flip(0) + y[:1], x, y)


@cases("dtype", [torch.int8, torch.float32, torch.float64])
def test_lanes_that_lie_rows_apart_cover_every_element(dtype):
    x = (randn(2100 if dtype == torch.int8 else 141, 601) * 20).to(dtype)
    assert_matches_cpu(lambda x: x - x[3], x)


def overwrites_its_input(x):
    return x.sub_(x.amax(1, keepdim=True)).mul_(x.amin(1, keepdim=True))


def writes_half_of_each_row(x):
    x[:, ::2] -= x.amax(1, keepdim=True)
    return x


@cases("shape", [(350, 9), (400, 2051), (3, 16_001)])
@cases(
    "function",
    {
        "softmax": lambda x: x.softmax(1),
        "softmax_in_half": lambda x: x.half().softmax(1).float().log_softmax(1).half(),
        "layer_norm": lambda x: F.layer_norm(x, x.shape[1:], x[0], x[1]),
        "overwrites_its_input": overwrites_its_input,
        "writes_half_of_each_row": writes_half_of_each_row,
    },
)
def test_rows_in_shared_memory_give_cpus_values(function, shape):
    assert_matches_cpu(function, randn(*shape), match=Match.CLOSE)


def test_a_local_that_is_sliced_stays_in_the_blocks_own_part_of_the_scratch():
    def spread(a, b):
        gaps = (a[:, None] - b[None]).amax(-1)
        return gaps[:, 1:].sum(1)

    assert_matches_cpu(spread, *(randn(count, 2).mul(9).round() for count in (400, 2100)))
