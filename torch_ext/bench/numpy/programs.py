"""The example programs, under either library. They lie in the source tree, beside the package."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[3] / "examples" / "numpy_scripts"
NAMES = ("nbody", "monte_carlo", "spectrogram")


def load(name: str, library: str, folder: Path = FOLDER) -> Callable[..., dict[str, float]]:
    """The program's `run`, with only the import changed."""
    path = folder / f"{name}.py"
    source = path.read_text().replace("import torch_ext.numpy as np", f"import {library} as np")
    names: dict[str, Any] = {"__name__": name}
    exec(compile(source, path, "exec"), names)
    run: Callable[..., dict[str, float]] = names["run"]
    return run
