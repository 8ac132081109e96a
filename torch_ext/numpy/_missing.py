"""The error for a name that NumPy has and we lack."""

import importlib
from collections.abc import Callable
from typing import NoReturn


def lacking(ours: str, theirs: str, name: str, is_known: bool) -> AttributeError:
    if not is_known:
        return AttributeError(f"{ours} has no attribute {name!r}")
    return AttributeError(
        f"{ours} lacks NumPy's {name!r}. Use {theirs}.{name} itself: torch_ext.numpy.asnumpy(x) "
        "copies an array to NumPy, and torch_ext.numpy.asarray(y) copies one back."
    )


def module_getattr(ours: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""
    theirs = ours.removeprefix("torch_ext.")

    def __getattr__(name: str) -> NoReturn:
        is_known = not name.startswith("_") and name in dir(importlib.import_module(theirs))
        raise lacking(ours, theirs, name, is_known)

    return __getattr__
