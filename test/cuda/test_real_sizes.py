"""Gradients, updates, half types and selections fill a GPU at the sizes that models have."""

from harness import cases
from tracing import trace

from torch_ext.bench.trace.cases import OWN_CASES

PROGRAMS = {
    case.name: (case.setup, case.expression)
    for case in OWN_CASES
    if case.kind in ("gradients", "updates", "halves", "selections")
}
# It sorts its entries by their places.
MORE_SCRATCH = {"index_add_few"}


@cases("name", list(PROGRAMS))
def test_threads_are_many_loops_short_and_scratch_small(name):
    counts = trace(*PROGRAMS[name])
    assert counts.is_complete
    assert counts.threads >= 100_000
    assert counts.steps <= 1024
    assert counts.scratch_bytes <= counts.input_bytes * (1.5 if name in MORE_SCRATCH else 1)
    assert counts.driver_allocations == 0


@cases("name", ["top_1", "top_50", "kthvalue_8k", "median_64m", "index_put_64m", "scatter_add_8k"])
def test_nothing_long_is_sorted(name):
    assert "ext_sort_move" not in [launch.name for launch in trace(*PROGRAMS[name]).launches]


@cases("name", ["conv_bf16", "attention_bf16"])
def test_halves_reach_cublas_as_they_are(name):
    assert {call.dtypes[0] for call in trace(*PROGRAMS[name]).library_calls} == {"bfloat16"}


def test_a_depthwise_layer_needs_no_product():
    assert not trace(*PROGRAMS["depthwise_backward"]).library_calls


def test_many_entries_of_few_elements_are_added_in_short_pieces():
    counts = trace(
        "i, v = indices(3, 50_000), randn(50_000)",
        "torch.zeros(3, device=device).index_add_(0, i, v)",
        exact=True,
    )
    assert counts.steps <= 1024


def test_a_scatter_just_below_the_limit_of_narrow_indices_still_runs():
    counts = trace(
        "x, i, v = randn(15_000_000, 4, 8), indices(4, 17), randn(15_000_000, 17, 8)",
        "x.index_add_(1, i, v)",
    )
    assert counts.is_complete
    assert counts.moved_bytes >= 15_000_000 * 17 * 8 * 4
