"""Batches of small problems, which run on our own kernels with a matrix in each lane."""

import contextlib
import math

import pytest
import torch
from harness import Match, assert_matches_cpu, assert_same_values, cases, to_device
from inputs import sample, small_integers
from matrices import (
    assert_is_eigh,
    assert_near,
    exact,
    hermitian,
    positive_definite,
    well_conditioned,
)
from products import assert_product_is_right
from torch import linalg

from torch_ext import _C

pytestmark = pytest.mark.loops

DTYPES = [torch.float32, torch.float64]
ORDERS = range(1, 9)
# Past two of the widest packs, and no multiple of the narrowest.
BATCH = 131
LAYOUTS = {
    "by_rows": lambda x: x,
    "by_columns": lambda x: x.mT.contiguous().mT,
    "gaps": lambda x: torch.stack([x, x], -1)[..., 0],
    "corners": lambda x: torch.nn.functional.pad(x, (0, 1, 0, 2))[..., :-2, :-1],
}


@contextlib.contextmanager
def natively():
    torch.ext.synchronize()
    before = _C.library_launch_count()
    yield
    torch.ext.synchronize()
    assert _C.library_launch_count() == before


@cases("layout", LAYOUTS)
@cases("order", ORDERS)
@cases("dtype", DTYPES)
def test_lu_and_what_uses_it(dtype, order, layout):
    a = layout(well_conditioned((BATCH, order, order), dtype))
    b = layout(sample((BATCH, order, 11), dtype, 1))
    x, y = to_device(a), to_device(b)
    with natively():
        p, lower, upper = map(exact, linalg.lu(x))
        assert_near(p @ lower @ upper, a, dtype)
        assert lower.abs().max() <= 1
        assert_near(linalg.inv(x), linalg.inv(exact(a)), dtype)
        assert_near(linalg.det(x)[:, None, None], linalg.det(exact(a))[:, None, None], dtype)
        assert_near(linalg.solve(x, y), linalg.solve(exact(a), exact(b)), dtype)
        adjoint = linalg.lu_solve(*linalg.lu_factor(x), y, adjoint=True)
        assert_near(adjoint, linalg.solve(exact(a).mT, exact(b)), dtype)


@cases("upper", [False, True])
@cases("order", ORDERS)
@cases("dtype", DTYPES)
def test_cholesky_and_triangular_solves(dtype, order, upper):
    a = positive_definite((BATCH, order, order), dtype)
    b = sample((BATCH, order, 2), dtype, 1)
    with natively():
        factor = linalg.cholesky(to_device(a.triu() if upper else a.tril()), upper=upper)
        assert_near(factor, linalg.cholesky(exact(a), upper=upper), dtype)
        solution = torch.cholesky_solve(to_device(b), factor, upper)
        assert_near(exact(a) @ exact(solution), b, dtype, (a.abs() @ solution.cpu().abs()).max())
        for is_unit in (False, True):
            options = {"upper": upper, "unitriangular": is_unit}
            found = linalg.solve_triangular(to_device(a / 16), to_device(b), **options)
            assert_near(found, linalg.solve_triangular(exact(a / 16), exact(b), **options), dtype)


def test_pivots_that_point_upwards():
    factors = well_conditioned((BATCH, 4, 4), torch.float64) + 4 * torch.eye(4)
    pivots = small_integers((BATCH, 4), torch.uint8).int().clamp(1, 4)
    assert_matches_cpu(linalg.lu_solve, factors, pivots, factors.clone(), match=Match.CLOSE)


def test_a_failed_cholesky_spreads_no_nan():
    a = hermitian((BATCH, 3, 3))
    factor, info = linalg.cholesky_ex(to_device(a))
    assert_same_values(info, linalg.cholesky_ex(a).info)
    assert factor.isfinite().all()


def with_eigenvalues(values, dtype):
    q = linalg.qr(sample((BATCH, len(values), len(values)), torch.float64)).Q
    a = (q * torch.tensor(values, dtype=torch.float64) @ q.mT).to(dtype)
    return a.tril() + a.tril(-1).mT


SYMMETRIC = {
    "random": lambda n, dtype: hermitian((5000, n, n), dtype),
    "whole_numbers": lambda n, dtype: (x := small_integers((5000, n, n), dtype)) + x.mT,
    "close": lambda n, dtype: with_eigenvalues([1, 1 + 1e-6, 1 + 1e-3][:n], dtype),
    "repeated": lambda n, dtype: with_eigenvalues([2, 2, -1][:n], dtype),
    "graded": lambda n, dtype: with_eigenvalues([1, 1e-6, 1e-12][:n], dtype),
    "huge": lambda n, dtype: hermitian((BATCH, n, n), dtype) * (torch.finfo(dtype).max / 64),
    "tiny": lambda n, dtype: hermitian((BATCH, n, n), dtype) * (torch.finfo(dtype).tiny * 1e3),
}


@cases("make", SYMMETRIC)
@cases("order", [1, 2, 3])
@cases("dtype", DTYPES)
def test_eigh(dtype, order, make):
    a = make(order, dtype)
    with natively():
        values, vectors = linalg.eigh(to_device(a.tril()))
        assert_is_eigh(a, values, vectors)
        assert_same_values(linalg.eigvalsh(to_device(a.triu()), "U"), values)


@cases("order", [2, 3])
@cases("value", [math.nan, math.inf])
def test_eigh_of_what_is_not_finite(value, order):
    a = hermitian((BATCH, order, order))
    a[7, -1, -1 if math.isinf(value) else 0] = value
    assert_matches_cpu(lambda a: linalg.eigh(a)[0].isnan(), a, may_refuse=True)


@cases("layout", LAYOUTS)
@cases(
    "sizes",
    [(1, 1, 1), (2, 2, 2), (3, 3, 3), (3, 3, 1), (4, 4, 4), (1, 6, 5), (7, 2, 8), (8, 8, 8)],
)
@cases("dtype", DTYPES)
def test_products(dtype, sizes, layout):
    rows, depth, columns = sizes
    a = layout(sample((BATCH, rows, depth), dtype))
    b = sample((BATCH, depth, columns), dtype, 1)
    with natively():
        assert_product_is_right(torch.bmm, a, b)
        one_for_all = a[:1].expand_as(a)
        assert_product_is_right(torch.baddbmm, sample((columns,), dtype), one_for_all, layout(b))


@cases("function", [linalg.inv, linalg.det, linalg.cholesky, linalg.eigvalsh])
def test_a_result_does_not_depend_on_its_neighbours(function):
    a = positive_definite((BATCH, 3, 3))
    assert_same_values(function(to_device(a))[3:22], function(to_device(a[3:22])))


@cases("function", [linalg.inv, linalg.det, linalg.slogdet, linalg.cholesky, linalg.eigvalsh])
def test_gradients(function):
    def gradient(a):
        result = function(a.requires_grad_())
        result = result[1] if isinstance(result, tuple) else result
        found = torch.autograd.grad(result.square().sum(), a)[0]
        return a.requires_grad_(False), found.contiguous()

    a = positive_definite((BATCH, 3, 3), torch.float64) + sample((3, 3), torch.float64).triu(1) / 9
    assert_matches_cpu(gradient, a, match=Match.CLOSE)
