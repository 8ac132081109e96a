"""The report that a comparison or a check returns."""

import dataclasses
from pathlib import Path
from typing import Any

from torch_ext.testing.formats import as_dict, as_json, as_text
from torch_ext.testing.page import as_html
from torch_ext.testing.record import (
    Mismatch,
    NonFinite,
    PathLike,
    Point,
    Record,
    Site,
    TensorInfo,
    Trace,
    Verdict,
)

# Pickled reports may name their parts by this module.
__all__ = [
    "Mismatch",
    "MismatchError",
    "NonFinite",
    "Point",
    "Report",
    "Site",
    "TensorInfo",
    "Trace",
    "Verdict",
]


@dataclasses.dataclass(repr=False)
class Report(Record):
    def __repr__(self) -> str:
        return f"<Report: {self.summary()}>"

    def __str__(self) -> str:
        return as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """The whole report in JSON's types. NaN, infinities and complex numbers are strings."""
        return as_dict(self)

    def write_json(self, path: PathLike) -> None:
        Path(path).write_text(as_json(self), encoding="utf-8")

    def write_html(self, path: PathLike) -> None:
        Path(path).write_text(as_html(self), encoding="utf-8", errors="backslashreplace")


class MismatchError(AssertionError):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
