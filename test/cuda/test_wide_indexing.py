"""The kernels that tensors beyond 2**31 elements get, tried on small ones."""

import torch
from harness import DEVICE, assert_matches_cpu, cases, wide_indexing
from inputs import LAYOUTS, REDUCTION_SHAPES, WRITABLE_LAYOUTS, laid_out, sample, small_integers


@cases("layout", list(LAYOUTS))
def test_map(layout):
    x = laid_out(layout)
    with wide_indexing():
        assert_matches_cpu(lambda x, y: x * y + 1, x, sample(x.shape[-1:], seed=1))


@cases("layout", WRITABLE_LAYOUTS)
def test_map_in_place(layout):
    with wide_indexing():
        assert_matches_cpu(torch.Tensor.neg_, laid_out(layout, torch.int16))


@cases("size", [1, 1025, 70_001])
def test_map_of_the_index(size):
    with wide_indexing():
        assert_matches_cpu(torch.arange, size, device=DEVICE)


@cases("shape, dim", REDUCTION_SHAPES)
@cases("function", {"sum": torch.sum, "min": torch.min})
def test_reduction(function, shape, dim):
    with wide_indexing():
        assert_matches_cpu(function, small_integers(shape), dim)


@cases("layout", ["transposed", "sliced", "expanded", "eight_dims"])
@cases("function", {"argmax": torch.argmax, "amin": lambda x: x.amin((0, 2))})
def test_reduction_layouts(function, layout):
    with wide_indexing():
        assert_matches_cpu(function, laid_out(layout))
