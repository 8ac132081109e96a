"""NumPy's math functions on the device: `import torch_ext.numpy as np`.

They take tensors, NumPy arrays, lists and numbers, and return ordinary "ext" tensors.
docs/numpy.md lists them, and every difference from NumPy.
"""

# ruff: noqa: F403 (each family lists its own names)

from numpy import exceptions as exceptions
from numpy.exceptions import AxisError as AxisError

from torch_ext.numpy import linalg as linalg
from torch_ext.numpy.constants import *
from torch_ext.numpy.convolution import *
from torch_ext.numpy.creation import *
from torch_ext.numpy.differences import *
from torch_ext.numpy.dtypes import *
from torch_ext.numpy.elementwise import *
from torch_ext.numpy.histograms import *
from torch_ext.numpy.linalg import matrix_power as matrix_power
from torch_ext.numpy.linalg import multi_dot as multi_dot
from torch_ext.numpy.linalg import norm as norm
from torch_ext.numpy.logic import *
from torch_ext.numpy.polynomials import *
from torch_ext.numpy.products import *
from torch_ext.numpy.quantiles import *
from torch_ext.numpy.reductions import *
from torch_ext.numpy.scans import *
from torch_ext.numpy.searching import *
from torch_ext.numpy.statistics import *
