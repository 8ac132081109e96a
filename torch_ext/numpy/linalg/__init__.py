"""`numpy.linalg`."""

from numpy.linalg import LinAlgError

from torch_ext.numpy._missing import module_getattr
from torch_ext.numpy.linalg._factors import cholesky, eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from torch_ext.numpy.linalg._norms import cond, matrix_norm, matrix_rank, norm, vector_norm
from torch_ext.numpy.linalg._products import cross, diagonal, matrix_power, multi_dot, outer, trace
from torch_ext.numpy.linalg._solvers import (
    det,
    inv,
    lstsq,
    pinv,
    slogdet,
    solve,
    tensorinv,
    tensorsolve,
)
from torch_ext.numpy.products import matmul, tensordot, vecdot
from torch_ext.numpy.reshaping import matrix_transpose

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals",
    "eigvalsh", "inv", "lstsq", "matmul", "matrix_norm", "matrix_power", "matrix_rank",
    "matrix_transpose", "multi_dot", "norm", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip
__getattr__ = module_getattr(__name__)
