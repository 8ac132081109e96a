"""Refuses to load a library that was built for another PyTorch, which would crash."""

from pathlib import Path

import torch

VERSION_FILE = Path(__file__).parent / "lib" / "torch_version.txt"
HOW_TO_BUILD = (
    "In its source folder, with this Python, run `pip install --no-build-isolation "
    "--force-reinstall --no-deps .`, or `python setup.py build_ext --inplace` to use it from there."
)


def built_for() -> str:
    """The version of PyTorch that the library was built against."""
    return VERSION_FILE.read_text().strip()


def check_build() -> None:
    if not VERSION_FILE.exists():
        raise ImportError(f"torch_ext has not been built. {HOW_TO_BUILD}")
    if built_for().split(".")[:2] != torch.__version__.split(".")[:2]:
        raise ImportError(
            f"torch_ext was built for PyTorch {built_for()}, but this is PyTorch "
            f"{torch.__version__}, so it must be rebuilt. {HOW_TO_BUILD}"
        )
