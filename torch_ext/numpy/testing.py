"""`numpy.testing`: NumPy's own assertions, on copies from the device."""

import numpy.testing

from torch_ext.numpy._missing import module_getattr
from torch_ext.numpy.host import through_numpy

__all__ = [
    "assert_allclose", "assert_almost_equal", "assert_array_almost_equal", "assert_array_equal",
    "assert_array_less", "assert_equal",
]  # fmt: skip
__getattr__ = module_getattr(__name__)

assert_allclose = through_numpy(numpy.testing.assert_allclose)
assert_almost_equal = through_numpy(numpy.testing.assert_almost_equal)
assert_array_almost_equal = through_numpy(numpy.testing.assert_array_almost_equal)
assert_array_equal = through_numpy(numpy.testing.assert_array_equal)
assert_array_less = through_numpy(numpy.testing.assert_array_less)
assert_equal = through_numpy(numpy.testing.assert_equal)
