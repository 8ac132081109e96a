"""The base of functions that share one signature and one body."""

import pkgutil
from typing import Any


class Function:
    def __init__(self, name: str) -> None:
        """The name of one in a submodule is such as "fft.rfft"."""
        self._path = name
        self.__name__ = name.rpartition(".")[2]
        self.__doc__ = f"NumPy's `{name}`, on the device."

    def __repr__(self) -> str:
        return f"<function torch_ext.numpy.{self._path}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles by name, as a plain function does."""
        return pkgutil.resolve_name, (f"torch_ext.numpy:{self._path}",)
