"""Matrices to factor, and what their factors must satisfy. The checks run on CPU, in float64."""

import torch
from inputs import sample

DTYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


def exact(x):
    return x.detach().cpu().to(torch.complex128 if x.is_complex() else torch.float64)


def hermitian(shape, dtype=torch.float32, seed=0):
    x = sample(shape, dtype, seed)
    return x + x.mH


def positive_definite(shape, dtype=torch.float32, seed=0):
    x = exact(sample(shape, dtype, seed))
    return (x @ x.mH / shape[-1] + torch.eye(shape[-1])).to(dtype)


def well_conditioned(shape, dtype=torch.float32, seed=0):
    """Its singular values lie between 1 and 2, and it needs pivoting."""
    u, values, vh = torch.linalg.svd(exact(sample(shape, dtype, seed)), full_matrices=False)
    return (u * (2 - values.softmax(-1)).unsqueeze(-2) @ vh).to(dtype)


def assert_near(actual, expected, dtype, size=None):
    """In each matrix, within some roundings for each row or column, of its largest element."""
    actual, expected = exact(actual), exact(expected)
    assert actual.shape == expected.shape
    if expected.numel():
        size = expected.abs().amax((-2, -1), keepdim=True) if size is None else size
        bound = 8 * (max(expected.shape[-2:]) + 2) * torch.finfo(dtype).eps * size
        excess = ((actual - expected).abs() / bound).nan_to_num(0, torch.inf)
        assert actual.isfinite().all() and excess.max() <= 1, f"{excess.max():.3g} times the bound"


def assert_orthonormal_columns(q):
    product = exact(q).mH @ exact(q)
    assert_near(product, torch.eye(q.shape[-1]).expand_as(product).to(product.dtype), q.dtype)


def assert_is_eigh(a, values, vectors):
    """`a` is whole, and Hermitian."""
    assert (values.cpu().diff() >= 0).all()
    assert_orthonormal_columns(vectors)
    assert_near(exact(vectors) * exact(values).unsqueeze(-2) @ exact(vectors).mH, a, a.dtype)


def assert_is_svd(a, u, values, vh):
    assert (values.cpu().diff() <= 0).all() and (values.cpu() >= 0).all()
    assert_orthonormal_columns(u)
    assert_orthonormal_columns(vh.mH)
    count = values.shape[-1]
    product = exact(u)[..., :count] * exact(values).unsqueeze(-2) @ exact(vh)[..., :count, :]
    assert_near(product, a, a.dtype)


def assert_is_eig(a, values, vectors):
    a, dtype = exact(a).to(torch.complex128), a.dtype
    if a.numel():
        values, vectors = exact(values), exact(vectors)
        size = torch.linalg.matrix_norm(a, keepdim=True)
        assert_near(a @ vectors, vectors * values.unsqueeze(-2), dtype, size)
        lengths = torch.linalg.vector_norm(vectors, dim=-2, keepdim=True)
        assert_near(lengths, torch.ones_like(lengths), dtype)
