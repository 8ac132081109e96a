"""Matrix products, in every layout that BLAS takes and those that it does not."""

import itertools

import torch
from harness import DEVICE, assert_matches_cpu, cases
from inputs import small_integers

MATRIX_LAYOUTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.mT.contiguous().mT,
    "padded": lambda x: torch.cat([x, x], -1)[..., 1 : x.shape[-1] + 1],
    "gaps": lambda x: torch.stack([x, x], -1)[..., 1],
    "conjugate": lambda x: x.conj(),
}


@cases("layouts", list(itertools.product(MATRIX_LAYOUTS, repeat=3))[::3])
@cases("dtype", [torch.int32, torch.float32, torch.complex64])
@cases("sizes", [(5, 7, 9), (1, 4, 1), (3, 1, 2)])
def test_layouts(layouts, dtype, sizes):
    rows, depth, columns = sizes
    shapes = [(2, rows, columns), (2, rows, depth), (2, depth, columns)]
    out, a, b = (
        MATRIX_LAYOUTS[layout](
            small_integers(shape, dtype, seed) * (1 + 2j if dtype.is_complex else 1)
        )
        for seed, (layout, shape) in enumerate(zip(layouts, shapes, strict=True))
    )
    # Small whole numbers sum exactly in any order; adding 0 settles the signs of zeros.
    assert_matches_cpu(lambda out, a, b: out.baddbmm_(a, b, beta=2, alpha=3).add_(0), out, a, b)
    assert_matches_cpu(lambda a, b: a[0] @ b + 0, a, b)


@cases("dtype", [torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64])
def test_a_long_product_accumulates_widely(dtype):
    a = torch.ones(3, 5000, dtype=dtype, device=DEVICE)
    assert torch.equal((a @ a.T).cpu(), torch.full((3, 3), 5000).to(dtype))


def test_integers_are_exact():
    a = torch.tensor([[2**53 + 1, 1], [-(2**62), 3]])
    assert_matches_cpu(torch.mm, a, torch.tensor([[1, 5], [2, 7]]))


def test_an_empty_integer_product_truncates_beta():
    v = torch.arange(4)
    assert_matches_cpu(torch.addmv, v, v.new_zeros(4, 0), v[:0], beta=2.5)


def test_a_beta_of_zero_ignores_nan():
    a = small_integers((3, 3)) + 3
    assert_matches_cpu(torch.addmm, torch.full((3, 3), torch.nan), a, a, beta=0)


def test_the_result_may_overwrite_a_factor():
    a = small_integers((40, 40)) + 3
    x = a.to(DEVICE)
    assert torch.equal(x.addmm_(x, x).cpu(), a.addmm(a, a))


def test_tf32_is_used_only_where_it_is_allowed():
    a = torch.full((16, 16), 1 + 2**-15, device=DEVICE)
    identity = torch.eye(16, device=DEVICE)
    assert torch.equal(a @ identity, a)
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        product = a @ identity
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False
    torch.testing.assert_close(product, a, rtol=2**-10, atol=0)
    assert torch.ext.target() == "cuda" or torch.equal(product, a)
