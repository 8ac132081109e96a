"""NumPy's functions on the device: `import torch_ext.numpy as np`.

They take tensors, NumPy arrays, lists and numbers, and return ordinary "ext" tensors.
docs/numpy.md has every difference from NumPy.
"""

# ruff: noqa: F403 (each family lists its own names)

from numpy import exceptions as exceptions
from numpy.exceptions import AxisError as AxisError

from torch_ext.numpy import fft as fft
from torch_ext.numpy import lib as lib
from torch_ext.numpy import linalg as linalg
from torch_ext.numpy import random as random
from torch_ext.numpy import testing as testing
from torch_ext.numpy._missing import module_getattr as _module_getattr
from torch_ext.numpy._ufunc_methods import UfuncMethods as ufunc  # noqa: F401
from torch_ext.numpy.constants import *
from torch_ext.numpy.contraction import *
from torch_ext.numpy.convolution import *
from torch_ext.numpy.creation import *
from torch_ext.numpy.differences import *
from torch_ext.numpy.dtypes import *
from torch_ext.numpy.elementwise import *
from torch_ext.numpy.functional import *
from torch_ext.numpy.grids import *
from torch_ext.numpy.histograms import *
from torch_ext.numpy.host import *
from torch_ext.numpy.indexing import *
from torch_ext.numpy.inspection import __array_namespace_info__ as __array_namespace_info__
from torch_ext.numpy.joining import *
from torch_ext.numpy.linalg import matrix_power as matrix_power
from torch_ext.numpy.linalg import multi_dot as multi_dot
from torch_ext.numpy.linalg import norm as norm
from torch_ext.numpy.logic import *
from torch_ext.numpy.matrices import *
from torch_ext.numpy.padding import *
from torch_ext.numpy.polynomials import *
from torch_ext.numpy.products import *
from torch_ext.numpy.quantiles import *
from torch_ext.numpy.rearranging import *
from torch_ext.numpy.reductions import *
from torch_ext.numpy.representation import *
from torch_ext.numpy.reshaping import *
from torch_ext.numpy.scans import *
from torch_ext.numpy.searching import *
from torch_ext.numpy.sets import *
from torch_ext.numpy.settings import *
from torch_ext.numpy.sorting import *
from torch_ext.numpy.statistics import *
from torch_ext.numpy.windows import *

__array_api_version__ = "2024.12"
__getattr__ = _module_getattr(__name__)
