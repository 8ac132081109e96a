"""A report as text, as tables and as JSON."""

import collections
import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from torch_ext._table import table
from torch_ext.testing.record import Mismatch, Record

# Opens the JSON and the page, so that an earlier report can be told from another file.
SIGNATURE = "torch_ext check"
_MOST_ROWS = 10
_MOST_NAMES = 8


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"


def by_place(mismatches: Sequence[Mismatch]) -> list[list[Mismatch]]:
    """Groups a loop's repeats, in the order of their first."""
    groups = collections.defaultdict(list)
    for mismatch in mismatches:
        groups[mismatch.op, mismatch.location, mismatch.subject].append(mismatch)
    return list(groups.values())


def _counts(counts: collections.Counter[str]) -> str:
    named = [f"{name} ({count:,})" for name, count in counts.most_common(_MOST_NAMES)]
    rest = len(counts) - len(named)
    return ", ".join([*named, f"and {rest} more"] if rest else named)


def _mismatch_table(mismatches: Sequence[Mismatch]) -> str:
    groups = by_place(mismatches)
    rows = [
        [
            f"{first.step:,}",
            first.op,
            PurePath(first.location).name,
            first.subject,
            number(first.max_abs_error),
            number(first.ulp_error),
            f"{1 + len(repeats):,}",
        ]
        for first, *repeats in groups[:_MOST_ROWS]
    ]
    text = table(["step", "operator", "location", "in", "error", "ULP", "times"], rows)
    return text if len(rows) == len(groups) else f"{text}\nand {len(groups) - len(rows):,} more"


def as_text(report: Record) -> str:
    sections = [report.summary()]
    if report.mismatches:
        sections += [_mismatch_table(report.mismatches), f"First: {report.mismatches[0]}"]
    notes = [str(report.first_nonfinite)] if report.first_nonfinite else []
    for title, counts in {
        "Beyond the tolerance, but no fault": report.tolerated_counts,
        "Fell back to CPU": report.fallbacks,
        "Not checked": report.not_checked,
    }.items():
        notes += [f"{title}: {_counts(counts)}"] if counts else []
    if not report.checked and not report.not_checked:
        notes.append(f"No operator ran on {report.device}.")
    return "\n\n".join([*sections, "\n".join(notes)] if notes else sections)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: _plain(getattr(value, name)) for name in names if not name.startswith("_")}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if value is None or is_number else str(value)


def as_dict(report: Record) -> dict[str, Any]:
    fields = _plain(report) | {"trace": _plain(report.trace.points)}
    return {"format": SIGNATURE, "ok": report.ok, **fields}


def as_json(report: Record) -> str:
    return json.dumps(as_dict(report), indent=1) + "\n"
