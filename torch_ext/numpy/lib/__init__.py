"""`numpy.lib`."""

from torch_ext.numpy._missing import module_getattr
from torch_ext.numpy.lib import stride_tricks as stride_tricks

__getattr__ = module_getattr(__name__)
