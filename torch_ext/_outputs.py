"""Files that a command writes. It replaces only its own earlier output, never a user's file."""

import argparse
import dataclasses
import re
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class OutputFile:
    """An argparse type. `start` is a pattern for how such a file begins."""

    kind: str
    start: str

    def may_write(self, path: Path) -> bool:
        if not path.is_file():
            return True
        with path.open(encoding="latin-1") as file:
            text = file.read(200)
        return not text or bool(re.match(self.start, text, re.DOTALL))

    def __call__(self, text: str) -> Path:
        path = Path(text).expanduser().absolute()  # A checked program may change the folder.
        if path.is_dir() or not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"{text} is not a file in a folder that exists")
        if not self.may_write(path):
            raise argparse.ArgumentTypeError(
                f"{text} exists and is no {self.kind}, so it is left alone. Name another file."
            )
        return path
