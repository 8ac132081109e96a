"""What NumPy itself does, on the host: files, buffers, text, and functions of single numbers."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from torch_ext.numpy._operands import to_tensor
from torch_ext.numpy._promotion import TO_NUMPY
from torch_ext.numpy.creation import asnumpy

__all__ = [
    "array2string", "array_repr", "array_str", "base_repr", "binary_repr", "frombuffer", "fromfile",
    "fromiter", "fromstring", "genfromtxt", "load", "loadtxt", "ndenumerate", "save", "savetxt",
    "savez", "savez_compressed", "vectorize",
]  # fmt: skip


class _Archive(dict[str, Tensor], contextlib.AbstractContextManager["_Archive"]):
    """The arrays of an .npz file, which is closed already."""

    @property
    def files(self) -> list[str]:
        return list(self)

    def close(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        pass


def _for_numpy(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return TO_NUMPY[value]
    return asnumpy(value) if isinstance(value, Tensor) else value


def _for_device(value: Any) -> Any:
    if isinstance(value, numpy.lib.npyio.NpzFile):
        with value:
            return _Archive({name: to_tensor(array) for name, array in value.items()})
    return to_tensor(value) if isinstance(value, numpy.ndarray | numpy.generic) else value


def through_numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function, assigned=["__name__", "__qualname__"], updated=[])
    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = pytree.tree_map(_for_numpy, (args, kwargs))
        return pytree.tree_map(_for_device, function(*args, **kwargs))

    call.__doc__ = f"NumPy's own `{function.__name__}`, with copies from and to the device."
    return call


array2string = through_numpy(numpy.array2string)
array_repr = through_numpy(numpy.array_repr)
array_str = through_numpy(numpy.array_str)
base_repr = through_numpy(numpy.base_repr)
binary_repr = through_numpy(numpy.binary_repr)
frombuffer = through_numpy(numpy.frombuffer)
fromfile = through_numpy(numpy.fromfile)
fromiter = through_numpy(numpy.fromiter)
fromstring = through_numpy(numpy.fromstring)
genfromtxt = through_numpy(numpy.genfromtxt)
load = through_numpy(numpy.load)
loadtxt = through_numpy(numpy.loadtxt)
ndenumerate = through_numpy(numpy.ndenumerate)
save = through_numpy(numpy.save)
savetxt = through_numpy(numpy.savetxt)
savez = through_numpy(numpy.savez)
savez_compressed = through_numpy(numpy.savez_compressed)


def vectorize(pyfunc: Callable[..., Any] | None = None, *args: Any, **kwargs: Any) -> Any:
    """NumPy's own `vectorize`: a loop on the host, with a call for each element."""
    if pyfunc is None:
        return lambda function: vectorize(function, *args, **kwargs)

    @functools.wraps(pyfunc)
    def on_host(*numbers: Any, **named: Any) -> Any:
        return pytree.tree_map(_for_numpy, pyfunc(*numbers, **named))

    args, kwargs = pytree.tree_map(_for_numpy, (args, kwargs))
    return through_numpy(numpy.vectorize(on_host, *args, **kwargs))
