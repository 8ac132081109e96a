"""Factorizations by what they must satisfy, at sizes past OpInfo's; and their bad inputs."""

import functools
import math

import pytest
import torch
from forked import result_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, to_device
from inputs import sample
from matrices import (
    DTYPES,
    assert_is_eig,
    assert_is_eigh,
    assert_is_svd,
    assert_near,
    assert_orthonormal_columns,
    exact,
    hermitian,
    positive_definite,
    well_conditioned,
)
from torch import linalg

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

# One large matrix, a few for a loop, and many for a batched routine.
SQUARES = [(70, 70), (2, 67, 67), (5, 4, 11, 11)]
RECTANGLES = [*SQUARES, (45, 19), (2, 19, 45), (9, 12, 5), (9, 5, 12)]


@cases("shape", RECTANGLES)
@cases("dtype", DTYPES)
def test_lu(dtype, shape):
    a = sample(shape, dtype)
    p, lower, upper = map(exact, linalg.lu(to_device(a)))
    assert_near(p @ lower @ upper, a, dtype)
    assert lower.abs().max() <= math.sqrt(2)
    assert torch.equal(lower, lower.tril()) and torch.equal(upper, upper.triu())


@cases("shape", [(20, 20), (3, 9, 9), (20, 4, 4), (9, 5), (5, 9)])
@cases("dtype", [torch.float32, torch.complex128])
def test_lu_without_pivoting_is_as_on_cuda(dtype, shape):
    a = sample(shape, dtype) + 40 * torch.eye(*shape[-2:])
    p, lower, upper = linalg.lu(to_device(a), pivot=False)
    assert p.numel() == 0
    assert_near(exact(lower) @ exact(upper), a, dtype)
    pivots = linalg.lu_factor(to_device(a), pivot=False).pivots.cpu()
    assert (pivots == torch.arange(1, min(shape[-2:]) + 1)).all()


@cases("left, adjoint", [(True, False), (True, True), (False, False), (False, True)])
@cases("shape", SQUARES)
@cases("dtype", DTYPES)
def test_lu_solve(dtype, shape, left, adjoint):
    a, b = well_conditioned(shape, dtype), sample((3, *shape[:-1], 4), dtype, 1)
    b = b if left else b.mT
    x = linalg.lu_solve(*linalg.lu_factor(to_device(a)), to_device(b), left=left, adjoint=adjoint)
    a = exact(a).mH if adjoint else exact(a)
    assert_near(a @ exact(x) if left else exact(x) @ a, b, dtype, b.abs().max() * shape[-1] ** 0.5)


@cases("upper", [False, True])
@cases("shape", SQUARES)
@cases("dtype", DTYPES)
def test_cholesky_and_what_uses_it(dtype, shape, upper):
    a = positive_definite(shape, dtype)
    unread = torch.ones(shape, dtype=torch.bool)
    unread = unread.tril(-1) if upper else unread.triu(1)
    factor = linalg.cholesky(to_device(a.masked_fill(unread, math.nan)), upper=upper)
    lower = exact(factor).mH if upper else exact(factor)
    assert torch.equal(lower, lower.tril())
    assert_near(lower @ lower.mH, a, dtype)
    inverse = linalg.inv(exact(a))
    assert_near(torch.cholesky_inverse(factor, upper), inverse, dtype)
    assert_near(torch.cholesky_solve(to_device(a), factor, upper), inverse @ exact(a), dtype, 8)


@cases("view", {"plain": torch.clone, "transposed": lambda x: x.mT, "adjoint": lambda x: x.mH})
@cases("left, upper", [(True, False), (True, True), (False, False), (False, True)])
@cases("dtype", [torch.float32, torch.complex128])
def test_triangular_solve_reads_one_triangle(dtype, left, upper, view):
    a = view(sample((2, 40, 40), dtype) + 90 * torch.eye(40))
    b = sample((2, 40, 40), dtype, 1)
    for out in (None, to_device(b), to_device(b).mT):
        x = linalg.solve_triangular(to_device(a), to_device(b), upper=upper, left=left, out=out)
        used = exact(a.triu() if upper else a.tril())
        assert_near(used @ exact(x) if left else exact(x) @ used, b, dtype)


@cases("is_hermitian", [False, True])
@cases("shape", [(3, 9, 9), (270, 270)])
@cases("dtype", DTYPES)
def test_ldl_has_lapacks_form(dtype, shape, is_hermitian):
    """Its factors serve CPU's solve, and CPU's serve its own."""
    x = sample(shape, dtype)
    a, b = x + (x.mH if is_hermitian else x.mT), sample((*shape[:-1], 2), dtype, 1)
    factor = functools.partial(linalg.ldl_factor, hermitian=is_hermitian)
    solve = functools.partial(linalg.ldl_solve, hermitian=is_hermitian)
    ours = [x.cpu() for x in factor(to_device(a))]
    assert (ours[1] < 0).any() and (ours[1] > 0).any()
    for solution in (solve(*ours, b), solve(*map(to_device, (*factor(a), b)))):
        size = (exact(a).abs() @ exact(solution).abs()).max()
        assert_near(exact(a) @ exact(solution), b, dtype, size)


@cases("mode", ["reduced", "complete"])
@cases("shape", RECTANGLES)
@cases("dtype", DTYPES)
def test_qr(dtype, shape, mode):
    a = sample(shape, dtype)
    q, r = linalg.qr(to_device(a), mode)
    assert_orthonormal_columns(q)
    assert torch.equal(r.cpu(), r.cpu().triu())
    assert_near(exact(q) @ exact(r), a, dtype)


@cases("shape", SQUARES)
@cases("dtype", DTYPES)
def test_eigh(dtype, shape):
    a = hermitian(shape, dtype)
    values, vectors = linalg.eigh(to_device(a.triu()), "U")
    assert_is_eigh(a, values, vectors)
    assert_near(linalg.eigvalsh(to_device(a.tril()))[..., None], values[..., None], dtype)


@cases("shape", SQUARES)
@cases("dtype", DTYPES)
def test_eig(dtype, shape):
    a = sample(shape, dtype)
    assert_is_eig(a, *linalg.eig(to_device(a)))
    sums = exact(linalg.eigvals(to_device(a))).sum(-1)[..., None, None]
    traces = exact(a).diagonal(0, -2, -1).sum(-1).to(sums.dtype)[..., None, None]
    assert_near(sums, traces, dtype, a.abs().max() * shape[-1])


@cases("is_full", [False, True])
@cases("shape", RECTANGLES)
@cases("dtype", DTYPES)
def test_svd(dtype, shape, is_full):
    a = sample(shape, dtype)
    u, values, vh = linalg.svd(to_device(a), is_full)
    assert_is_svd(a, u, values, vh)
    assert_near(linalg.svdvals(to_device(a), driver="gesvd")[..., None], values[..., None], dtype)


@cases("driver", ["gels", "gelsy", "gelsd", "gelss"])
@cases("shape", [(45, 19), (3, 19, 45)])
@cases("dtype", DTYPES)
def test_least_squares(dtype, shape, driver):
    a, b = well_conditioned(shape, dtype), sample((*shape[:-1], 3), dtype, 1)
    if driver != "gels":
        a[..., 0, :], a[..., :, 0] = 0, 0
    found = linalg.lstsq(to_device(a), to_device(b), driver=driver)
    assert_near(found.solution, linalg.pinv(exact(a)) @ exact(b), dtype)
    expected = linalg.lstsq(a, b, driver=driver)
    # CPU's own gelsy starts from columns in an order that it has not initialised.
    assert_same_values(found.rank, expected.rank if driver == "gels" else linalg.matrix_rank(a))
    for index in (1, 3):
        assert_near(found[index][None], expected[index][None], dtype)


@cases("scale", [1e-9, 0.03, 1, 4])
@cases("dtype", DTYPES)
def test_matrix_exp_of_a_batch_whose_norms_differ(dtype, scale):
    x = sample((3, 12, 12), dtype)
    a = (x - x.mH) * scale * torch.tensor([0, 0.1, 1]).view(3, 1, 1)
    values, vectors = linalg.eigh(1j * exact(a))
    expected = vectors * (-1j * values).exp().unsqueeze(-2) @ vectors.mH
    expected = expected if dtype.is_complex else expected.real
    assert_near(linalg.matrix_exp(to_device(a)), expected, dtype, max(1, 8 * scale))


def spoilt(value, shape=(3, 5, 5)):
    """The second matrix has this in its last row and column."""
    a = positive_definite(shape, torch.float64)
    a[1, -1, :] = a[1, :, -1] = value
    return a


OF_ONE_MATRIX = {
    "inv": linalg.inv,
    "inv_ex": lambda a: linalg.inv_ex(a).info,
    "checked inv_ex": functools.partial(linalg.inv_ex, check_errors=True),
    "solve": lambda a: linalg.solve(a, a),
    "checked solve_ex": lambda a: linalg.solve_ex(a, a, check_errors=True),
    "det": linalg.det,
    "slogdet": linalg.slogdet,
    "lu_factor": lambda a: linalg.lu_factor(a).LU.isfinite().all(),
    "cholesky": linalg.cholesky,
    "cholesky_ex": lambda a: linalg.cholesky_ex(a).info,
    "svdvals": linalg.svdvals,
    "matrix_exp": linalg.matrix_exp,
}


@cases("shape", [(3, 5, 5), (20, 3, 3)])
@cases("value", [0, math.nan])
@cases("function", OF_ONE_MATRIX)
def test_a_singular_or_nan_matrix_gives_cpus_error_or_result(function, value, shape):
    assert_matches_cpu(function, spoilt(value, shape), match=Match.CLOSE, may_refuse=True)
    assert_matches_cpu(function, positive_definite(shape, torch.float64), match=Match.CLOSE)


@cases(
    "function, value",
    [
        (torch.cholesky_inverse, 0),
        (linalg.eig, math.inf),
        (linalg.svdvals, math.inf),
        (linalg.matrix_exp, math.inf),
    ],
)
def test_other_bad_matrices(function, value):
    assert_matches_cpu(function, spoilt(value), match=Match.CLOSE, may_refuse=True)


@cases("value", [math.nan, math.inf])
@cases("function", [torch.cholesky_inverse, lambda a: linalg.ldl_factor_ex(a).LD])
def test_what_is_not_finite_spoils_no_other_matrix(function, value):
    assert_matches_cpu(lambda a: function(a)[::2], spoilt(value), match=Match.CLOSE)
    assert not function(to_device(spoilt(value)))[1].isfinite().all()


def test_least_squares_of_full_rank_refuses_less():
    gels = functools.partial(linalg.lstsq, driver="gels")
    a, b = spoilt(0)[:, :, 1:], sample((3, 5, 2), torch.float64)
    assert_matches_cpu(gels, a, b, may_refuse=True)
    assert_matches_cpu(lambda a, b: gels(a, b).solution.abs(), a * 0, b)


def test_eigenvalues_of_what_is_not_finite_are_nan():
    values = linalg.eigvals(to_device(spoilt(math.nan))).cpu()
    assert values[1].isnan().all() and values[::2].isfinite().all()


@cases("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (0, 3), (3, 0), (2, 0, 4)])
@cases(
    "function",
    OF_ONE_MATRIX
    | {
        "lu": linalg.lu,
        "qr": functools.partial(linalg.qr, mode="complete"),
        "svd": linalg.svd,
        "eig": linalg.eig,
        "eigvals": linalg.eigvals,
        "eigh": linalg.eigh,
        "ldl_factor": linalg.ldl_factor,
        "pinv": linalg.pinv,
    },
)
def test_empty(function, shape):
    assert_matches_cpu(function, torch.zeros(shape), may_refuse=True)


@cases("pivot", [0, 4, -4, 2**31 - 1])
@cases(
    "function",
    {
        "lu_solve": lambda a, pivots: linalg.lu_solve(a, pivots, a),
        "lu_unpack": lambda a, pivots: torch.lu_unpack(a, pivots)[0],
        "ldl_solve": lambda a, pivots: linalg.ldl_solve(a, pivots, a),
    },
)
def test_a_pivot_out_of_bounds_is_an_error_in_the_data(function, pivot):
    a = torch.eye(3, device=DEVICE)
    with pytest.raises(RuntimeError, match="Did you properly pass the result of"):
        function(a, torch.tensor([1, pivot, 3], dtype=torch.int32).to(DEVICE)).cpu()
    good = torch.tensor([1, 2, 3], dtype=torch.int32).to(DEVICE)
    assert_same_values(function(a, good), a, Match.VALUE)


def test_too_few_pivots_are_refused():
    with pytest.raises(RuntimeError, match="exceeds dimension size"):
        torch.lu_unpack(torch.eye(3, device=DEVICE), torch.ones(2, dtype=torch.int32).to(DEVICE))


def test_half_a_block_of_ldl_gives_nan():
    a = torch.eye(3, device=DEVICE)
    assert linalg.ldl_solve(a, torch.tensor([1, 2, -3]).to(DEVICE), a).isnan().all()


@cases(
    "function",
    {
        "inv": lambda a: linalg.inv(a, out=a),
        "solve": lambda a: linalg.solve(a.clone(), a, out=a),
        "cholesky": lambda a: linalg.cholesky(a, out=a),
        "solve_triangular": lambda a: linalg.solve_triangular(a.clone(), a, upper=True, out=a),
    },
)
@cases("shape", [(9, 9), (20, 4, 4)])
def test_the_result_may_replace_an_input(function, shape):
    a = positive_definite(shape, torch.float64).mT
    assert_near(function(to_device(a)), function(a.contiguous()), a.dtype, 9)


@pytest.mark.openmp
@pytest.mark.target_independent
def test_a_batch_of_large_matrices_after_set_num_threads():
    code = """
        torch.set_num_threads(2)
        a = torch.randn(2, 200, 200) + 50 * torch.eye(200)
        result = (torch.linalg.inv(a.ext()).cpu() @ a - torch.eye(200)).abs().max().item()
    """
    assert result_of(code) < 1e-5


def test_an_input_may_change_while_the_work_waits():
    a = to_device(well_conditioned((12, 12)))
    expected = linalg.inv(exact(a))
    inverse = linalg.inv_ex(a).inverse
    a.zero_()
    assert_near(inverse, expected, torch.float32)
