"""`linalg`, `einsum` and the fitting of polynomials against NumPy.

A factor that is not unique is judged by the product, and by what defines it.
"""

import numpy
import pytest
from numpy_drawing import arguments, check_drawn, drawn_cases, hypothesis, named
from numpy_harness import DTYPES, Call, calls, inf, nan, values

import torch_ext.numpy as np

# NumPy has no linear algebra in float16.
SOLVABLE = ["float32", "float64", "complex64", "complex128", "int8", "int64", "uint16", "bool"]
ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, inf, -inf]
A, SINGULAR = values((3, 4)), numpy.array([[1.0, 2], [2, 4]])
X = numpy.linspace(-1, 2, 20)
Y = X**3 - X + values(20, "float64") / 10


def in_linalg(names, make_arguments):
    return named(" ".join(f"linalg.{name}" for name in names.split()), make_arguments)


def batch(d):
    return d.one((), (), (2,), (2, 1), (0,))


def regular(d, rows=None, columns=None, leading=None):
    """Well conditioned, with distinct singular values."""
    rows = d.size() if rows is None else rows
    shape = (rows, rows if columns is None else columns)
    x = d.array((*(batch(d) if leading is None else leading), *shape))
    if d.dtype.kind == "b":
        return numpy.triu(x) | numpy.eye(*shape, dtype=bool)
    return x + (numpy.eye(*shape) * (30 + 9 * numpy.arange(shape[1]))).astype(d.dtype)


def oblong(d):
    return regular(d, d.size(), d.size())


def mostly(d, make):
    """Or else an array that may be no square matrix."""
    if d.int(0, 7) < 7:
        return make(d)
    hypothesis.assume(d.x.ndim < 2 or d.x.shape[-1] != d.x.shape[-2])
    return d.x


def system(d):
    a = regular(d)
    size = a.shape[-1]
    return arguments(a, d.array(d.one((size,), (size, d.size()), (2, size, 1), (2, size), ())))


def least_squares(d):
    a = regular(d, d.one(d.size(), 30), d.size(), ())
    return arguments(a, d.array((len(a), *d.one((), (2,), (1,)))), d.one(None, -1, 1e-3))


def adjoint(np, x):
    return np.conj(np.matrix_transpose(x))


def qr_parts(np, a, mode):
    q, r = np.linalg.qr(a, mode)
    return q @ r, adjoint(np, q) @ q, np.abs(r), np.abs(np.linalg.qr(a, "r"))


def svd_parts(np, a, full, hermitian):
    result = np.linalg.svd(a, full, hermitian=hermitian)
    u, s, vh, count = result.U, result.S, result.Vh, result.S.shape[-1]
    product = (u[..., :count] * s[..., None, :]) @ vh[..., :count, :]
    return product, s, adjoint(np, u) @ u, vh @ adjoint(np, vh)


def eigh_parts(np, a, triangle):
    result = np.linalg.eigh(a, triangle)
    w, v = result.eigenvalues, result.eigenvectors
    return w, (v * w[..., None, :]) @ adjoint(np, v), adjoint(np, v) @ v


def eig_parts(np, a):
    w, v = np.linalg.eig(a)
    rest = np.matmul(a, v) - v * w[..., None, :]
    return (
        np.sort(np.real(w)),
        np.sort(np.real(np.linalg.eigvals(a))),
        rest,
        np.linalg.norm(v, axis=-2),
    )


def hermitian(d):
    x = regular(d)
    lower = numpy.tril(x, -1)
    return (
        lower
        + numpy.matrix_transpose(lower.conj() if x.dtype.kind == "c" else lower)
        + numpy.triu(numpy.tril(x.real))
    ).astype(x.dtype)


def tensor(d):
    return regular(d, 6, leading=()).reshape(d.one((6, 2, 3), (2, 3, 6), (2, 3, 3, 2)))


FACTORED = {
    **in_linalg("inv det slogdet eigvalsh", lambda d: arguments(mostly(d, regular))),
    **in_linalg("cholesky", lambda d: arguments(mostly(d, regular), upper=d.flag())),
    **in_linalg("svdvals matrix_rank", lambda d: arguments(oblong(d))),
    **in_linalg("pinv", lambda d: arguments(x if (x := oblong(d)).size else x * 1.0)),
    **in_linalg("solve", system),
    **in_linalg("lstsq", least_squares),
    **in_linalg("cond", lambda d: arguments(mostly(d, regular), d.one(*ORDERS))),
    **in_linalg(
        "matrix_norm", lambda d: arguments(oblong(d), ord=d.one(*ORDERS), keepdims=d.flag())
    ),
    **in_linalg("tensorinv", lambda d: arguments(tensor(d), d.int(0, 2))),
    **in_linalg(
        "tensorsolve", lambda d: arguments((a := tensor(d)), d.array(a.shape[: d.int(1, 2)]))
    ),
    "qr": lambda d: Call(qr_parts, oblong(d), d.one("reduced", "complete")),
    "svd": lambda d: Call(svd_parts, oblong(d), d.flag(), False),
    "svd_hermitian": lambda d: Call(svd_parts, hermitian(d), True, True),
    "eigh": lambda d: Call(eigh_parts, regular(d), d.one("L", "U")),
}


@drawn_cases(FACTORED, SOLVABLE)
def test_factored(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes, slack=30)


def fitting(d):
    x = (numpy.arange(12) - 4).astype(d.dtype)
    weights = d.one(None, abs(d.array(12)) + 1)
    full, cov = d.one((False, False), (False, True), (False, "unscaled"))
    y = d.array((12, *d.one((), (2,))))
    return arguments(x, y, d.int(-1, 3), full=full, w=weights, cov=cov)


@drawn_cases(named("polyfit", fitting), ["float32", "float64", "int8", "int64"])
def test_polyfit(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes, slack=30)


def sorted_roots(np, p):
    roots = np.roots(p)
    return np.sort(np.real(roots)), np.sort(np.imag(roots)), roots * 0


@drawn_cases(
    {
        "eig": lambda d: Call(eig_parts, mostly(d, regular)),
        "roots": lambda d: Call(sorted_roots, d.one(d.vector(), numpy.pad(d.vector(), 1))),
        "poly": lambda d: Call("poly", regular(d, leading=()) / 30),
    },
    ["float32", "float64", "complex128"],
)
def test_general_eigenvalues(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes, slack=100)


EQUATIONS = """
    ij,jk ij,jk->ik ij,ij->i ij,ij ii ii->i ij->ji ij-> i,j ,i ...ij,...jk->...ik i...,i ijk,ijk->ij
    ij,jk,kl->il i,ij,j Ab,ba bij,bj->bi iij,jk->ki ij,kl,jk,li-> ij,k->k
""".split()


def einsum(d):
    equation = d.one(*EQUATIONS)
    sizes = {letter: (d.size(),) for letter in sorted(set(equation))} | {".": d.shape(1)}
    terms = equation.split("->")[0].replace("...", ".").split(",")
    operands = [d.array(sum((sizes[letter] for letter in term), ())) for term in terms]
    return arguments(equation, *operands, slack=1000)


def with_vectors(d, *ndims):
    size = d.size()
    return [d.array((*d.one((), (2,), (1,)), *[size] * ndim)) for ndim in ndims]


PRODUCTS = {
    **named("einsum", einsum),
    **named(
        "vecdot linalg.vecdot",
        lambda d: arguments(d.x, d.one(d.like(), d.broadcastable()), axis=d.axis()),
    ),
    **named("matvec", lambda d: arguments(*with_vectors(d, 2, d.one(1, 1, 0)))),
    **named("vecmat", lambda d: arguments(*with_vectors(d, 1, d.one(2, 2, 0)))),
    **in_linalg("outer", lambda d: arguments(d.vector(), d.one(d.vector(), d.x))),
    **in_linalg("cross", lambda d: arguments(d.array((d.size(), 3)), d.array(d.one(3, 2)))),
    **in_linalg("diagonal trace", lambda d: arguments(d.x, offset=d.int(-2, 2))),
    **in_linalg(
        "vector_norm",
        lambda d: arguments(
            d.x,
            axis=d.one(None, d.axis(), d.axes()),
            keepdims=d.flag(),
            ord=d.one(2, 1, 0, inf, -inf, 3),
        ),
    ),
}


@drawn_cases(PRODUCTS, [name for name in DTYPES if name != "float16"])
def test_product(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes, slack=30)


@calls(
    Call("einsum", A, [0, 1], A, [2, 1], [2, 0], slack=30),
    Call("einsum", A, [..., 30], A[0], [30], slack=30),
    Call("einsum", " ij , kj -> ik ", A, A, optimize=True, slack=30),
    Call("einsum", "ij,j", A, values(1), slack=30),
    Call("einsum", "ij->j", A, out=values(4, "float64"), slack=30),
    Call("einsum", "i,i", values(9, "int8") * 20, values(9, "int8") * 20, dtype="int32"),
    Call("einsum", "i,i", values(90, "float16"), values(90, "float16"), slack=300),
    Call("vecdot", A, A, axis=0, keepdims=True, slack=30),
    Call("poly", [1, 2, 3.5]),
    Call("poly", [1j, -1j, 2]),
    Call("poly", [1j, 2]),
    Call("poly", []),
    Call("polydiv", [3, 5, 2, 7], [2, 1]),
    Call("polydiv", [1, 0, -1], [1, 1]),
    Call("polydiv", [1, 2], [1, 2, 3]),
    Call("polydiv", values(6, "complex128"), values(4, "complex128", 1), slack=30),
    Call("polydiv", [4, 2], 2),
)
def test_call(call):
    call.check()


@calls(
    Call("linalg.solve", [[2, 1], [1, 3.5]], [1, 2]),
    Call("linalg.solve", values((2, 2, 2), "float64"), values((2, 2), "float64", 1), slack=30),
    Call("linalg.det", SINGULAR, slack=1),
    Call("linalg.slogdet", numpy.zeros((2, 2))),
    Call("linalg.pinv", SINGULAR.astype("float32")),
    Call("linalg.pinv", numpy.diag([1, 1e-3, -2]), 1e-2, True),
    Call("linalg.pinv", numpy.diag([1, 1e-3]), rtol=1e-2),
    Call("linalg.pinv", numpy.diag([1, 1e-8]).astype("float32"), rtol=None),
    Call("linalg.lstsq", SINGULAR[[0, 1] * 9], X[:18], slack=9),
    Call("linalg.lstsq", A, A[:, 0], slack=9),
    Call("linalg.matrix_rank", numpy.outer(A[0], A[1])),
    Call("linalg.matrix_rank", numpy.diag([1, 1e-3]), 1e-2),
    Call("linalg.matrix_rank", [0, 0]),
    Call("linalg.cond", numpy.zeros((2, 2))),
    Call("linalg.cond", SINGULAR, 1),
    Call("linalg.qr", A.T.astype("float64"), "raw", slack=9),
    Call("linalg.tensorsolve", values((2, 6, 3), "float64"), X[:6], (0, 2), slack=100),
    Call(lambda np: np.polyfit(X, Y, 3, full=True)[:4], slack=9),
    Call("polyfit", [0, 1, 2], [1, 3, 5.0], 1, slack=9),
)
def test_factored_call(call):
    call.check()


@calls(
    Call("einsum", "ij,jk", A, A),
    Call("einsum", "ij->k", A),
    Call("einsum", "ijk", A),
    Call("einsum", "i1", A),
    Call("einsum", "...i->i", A),
    Call("einsum", "ii", A),
    Call("einsum", "ij,ij", A),
    Call("einsum", "ij->i", A, dtype="int32"),
    Call("linalg.inv", SINGULAR),
    Call("linalg.solve", SINGULAR, [1, 2]),
    Call("linalg.cholesky", -SINGULAR),
    Call("linalg.eig", [[1, nan], [0, 1]]),
    Call("linalg.eigh", SINGULAR, "X"),
    Call("linalg.svd", [[1, nan], [0, 1]]),
    Call("linalg.qr", A, "other"),
    Call("linalg.lstsq", A, X),
    Call("linalg.pinv", A, 0.1, rtol=0.1),
    Call("polyfit", X, Y[1:], 1),
    Call("polyfit", [], [], 1),
    Call("polyfit", X[:2], Y[:2], 1, cov=True),
)
def test_refusal(call):
    call.check_refused()


def test_a_poor_fit_warns():
    with pytest.warns(numpy.exceptions.RankWarning):
        np.polyfit([1, 1, 1], [1, 2, 3], 2)


def test_einsum_path_is_numpys():
    operands = [values(shape) for shape in [(9, 2), (2, 9), (9, 2)]]
    assert np.einsum_path("ij,jk,kl", *operands) == numpy.einsum_path("ij,jk,kl", *operands)
