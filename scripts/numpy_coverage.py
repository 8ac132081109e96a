"""Prints which of NumPy's public functions torch_ext.numpy has.

python scripts/numpy_coverage.py > docs/numpy-coverage.md
"""

import functools
import inspect
import textwrap
from typing import Any

import numpy

import torch_ext.numpy
from torch_ext._table import table

NAMESPACES = ["numpy", "numpy.linalg", "numpy.fft", "numpy.random", "numpy.random.Generator"]


def public_names(space: Any) -> list[str]:
    return sorted(name for name in getattr(space, "__all__", dir(space)) if name[0] != "_")


def is_function(value: object) -> bool:
    return inspect.isroutine(value) or (callable(value) and not inspect.isclass(value))


def paragraph(heading: str, names: list[str]) -> list[str]:
    listed = " ".join(f"`{name}`" for name in names)
    return [textwrap.fill(f"**{heading}:** {listed}", 100)] if names else []


def page() -> str:
    counts, sections = {}, []
    for space in NAMESPACES:
        path = space.split(".")[1:]
        ours, theirs = (functools.reduce(getattr, path, root) for root in (torch_ext.numpy, numpy))
        names = public_names(theirs)
        have = [name for name in names if hasattr(ours, name) and name != "dtypes"]
        functions = [name for name in names if is_function(getattr(theirs, name))]
        others = [name for name in names if name not in functions]
        counts[f"`{space}`"] = (sum(name in have for name in functions), len(functions))
        sections += [
            f"## `{space}`",
            *paragraph("Functions", [name for name in functions if name in have]),
            *paragraph("Missing functions", [name for name in functions if name not in have]),
            *paragraph("Other names", [name for name in others if name in have]),
            *paragraph("Missing other names", [name for name in others if name not in have]),
        ]
    counts["All"] = (sum(c[0] for c in counts.values()), sum(c[1] for c in counts.values()))
    rows = [[name, str(n), str(total), f"{n / total:.0%}"] for name, (n, total) in counts.items()]
    introduction = (
        f"Written by `python scripts/numpy_coverage.py`, against NumPy {numpy.__version__}. Each "
        "alias counts as a function. Other names are classes, constants and submodules. "
        "[NumPy scripts](numpy.md) has the differences."
    )
    summary = table(["Namespace", "We have", "NumPy's functions", "Share"], rows)
    return "\n\n".join(["# NumPy's names", textwrap.fill(introduction, 100), summary, *sections])


if __name__ == "__main__":
    print(page())
