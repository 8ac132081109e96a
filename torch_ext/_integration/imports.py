"""Adapts a module when the program imports it, or at once if it already has."""

import importlib.abc
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The first version that an adapter fits, and the first that it is not known to.
Versions = tuple[tuple[int, int], tuple[int, int]]

PYTORCH_VERSIONS: Versions = (2, 11), (3, 0)

_waiting: dict[str, Callable[[], None]] = {}


class _Loader(importlib.abc.Loader):
    """Stands in for the module's own loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def create_module(self, spec: ModuleSpec) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        # A module that is run by hand need not be imported.
        name = self._spec.name
        if name in sys.modules and (adapt := _waiting.pop(name, None)):
            adapt()


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader is not None:
                    spec.loader = _Loader(spec)
                return spec
        return None


_FINDER = _Finder()


def when_imported(name: str, versions: Versions, adapt: Callable[[Any], None]) -> None:
    """Calls `adapt` with the module, if its package has one of those versions."""

    def adapt_if_known() -> None:
        package = name.partition(".")[0]
        version = str(getattr(sys.modules[package], "__version__", ""))
        if not versions[0] <= tuple(map(int, re.findall(r"\d+", version)[:2])) < versions[1]:
            return
        try:
            adapt(sys.modules[name])
        except (AttributeError, ImportError) as error:
            # Adapters use private names, whose loss must not fail the program's import.
            warnings.warn(
                f'{package} {version} may not work with the "ext" device, as torch_ext could not '
                f"adapt it: {error}",
                stacklevel=1,
            )

    if sys.modules.get(name):
        adapt_if_known()
        return
    _waiting[name] = adapt_if_known
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def replace_everywhere(original: Any, replacement: Any) -> None:
    """Also in the modules that have run `from ... import`, the program's own among them."""
    for module in list(sys.modules.values()):
        if issubclass(type(module), ModuleType):
            # vars() would make a lazy module load.
            names = object.__getattribute__(module, "__dict__")
            names.update({key: replacement for key, x in list(names.items()) if x is original})
