"""Walks the nested containers that functions take and return."""

import copy
import dataclasses
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch


def _fields(value: Any) -> list[str] | None:
    if isinstance(value, types.SimpleNamespace):
        return list(vars(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [field.name for field in dataclasses.fields(value)]
    return None


def named_leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """Each leaf, with the expression that reaches it from `name`."""
    if isinstance(tree, torch.Tensor):
        yield name, tree
    elif isinstance(tree, list | tuple):
        for position, item in enumerate(tree):
            yield from named_leaves(f"{name}[{position}]", item)
    elif isinstance(tree, Mapping):
        for key, item in tree.items():
            yield from named_leaves(f"{name}[{key!r}]", item)
    elif fields := _fields(tree):
        for field in fields:
            yield from named_leaves(f"{name}.{field}", getattr(tree, field))
    else:
        yield name, tree


def named_tensors(name: str, tree: Any) -> dict[str, torch.Tensor]:
    return {path: leaf for path, leaf in named_leaves(name, tree) if isinstance(leaf, torch.Tensor)}


def map_leaves(convert: Callable[[Any], Any], tree: Any) -> Any:
    """The same structure in new containers."""
    if isinstance(tree, torch.Tensor):
        return convert(tree)
    if isinstance(tree, list | tuple):
        items = [map_leaves(convert, item) for item in tree]
        return tree._make(items) if hasattr(tree, "_make") else type(tree)(items)
    if isinstance(tree, Mapping):
        mapped: Any = copy.copy(tree) if hasattr(tree, "__setitem__") else {}
        for key, item in tree.items():
            mapped[key] = map_leaves(convert, item)
        return mapped
    if fields := _fields(tree):
        record = copy.copy(tree)
        for field in fields:
            # Also sets the fields of a frozen dataclass.
            object.__setattr__(record, field, map_leaves(convert, getattr(tree, field)))
        return record
    return convert(tree)
