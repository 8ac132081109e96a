"""Measures which operators are native, by running OpInfo's samples with the fallback forbidden."""

import argparse
import collections
import contextlib
import enum
import fnmatch
import warnings
from collections.abc import Iterator

import torch

from torch_ext import _C
from torch_ext._outputs import OutputFile
from torch_ext._table import table
from torch_ext.opinfo import DTYPES, GROUPS, NATIVE, WIDE_UNSIGNED, Call, dtypes_of, sample_calls

DEVICE = "ext"
ext = torch.get_device_module(DEVICE)

NAMES = [name for names in GROUPS.values() for name in names]


class Outcome(enum.StrEnum):
    NATIVE = "native"
    LIBRARY = "library"
    FALLBACK = "through the CPU"
    FAILS = "fails"


Results = dict[str, dict[torch.dtype, Outcome]]


@contextlib.contextmanager
def fallback_forbidden() -> Iterator[None]:
    earlier = _C.set_fallback("error")
    try:
        yield
    finally:
        _C.set_fallback(earlier)


def error_of(call: Call, device: str) -> Exception | None:
    try:
        # The device computes only the results that are alive.
        _result = call.run(device)
        ext.synchronize()
    except Exception as error:
        return error
    return None


def outcome_of(name: str, dtype: torch.dtype) -> Outcome:
    library_launches = _C.library_launch_count()
    for call in sample_calls(name, dtype):
        if error := error_of(call, DEVICE):
            if "TORCH_EXT_FALLBACK" in str(error):
                return Outcome.FALLBACK
            # A few samples are ones that CPU refuses too. It has most kernels only for uint8.
            is_wide = dtype in WIDE_UNSIGNED
            refusal = error_of(call, "cpu")
            if refusal and is_wide and str(refusal) != str(error):
                refusal = error_of(call.retyped({dtype: torch.uint8}), "cpu")
            if not refusal or (is_wide and "not implemented for" in str(error)):
                return Outcome.FAILS
    return Outcome.LIBRARY if _C.library_launch_count() > library_launches else Outcome.NATIVE


def measure(names: list[str]) -> Results:
    with fallback_forbidden(), warnings.catch_warnings(action="ignore"):
        return {
            name: {dtype: outcome_of(name, dtype) for dtype in dtypes_of(name)} for name in names
        }


def is_native(outcomes: dict[torch.dtype, Outcome]) -> bool:
    return all(outcome == Outcome.NATIVE for outcome in outcomes.values())


def stays_on_device(outcomes: dict[torch.dtype, Outcome]) -> bool:
    return set(outcomes.values()) <= {Outcome.NATIVE, Outcome.LIBRARY}


def summary(results: Results) -> str:
    rows = []
    for group, names in GROUPS.items():
        if entries := [results[name] for name in names if name in results]:
            counts = collections.Counter(x for entry in entries for x in entry.values())
            shares = (sum(map(test, entries)) for test in (is_native, stays_on_device))
            of_entries = (f"{share} of {len(entries)}" for share in shares)
            rows.append([group, *of_entries, *(str(counts[outcome]) for outcome in Outcome)])
    header = ["Group", "Entries native in every dtype", "Entries native or library"]
    return table([*header, *(f"Dtypes: {x}" for x in Outcome)], rows)


def describe(dtypes: list[torch.dtype]) -> str:
    """Neighbours in `DTYPES` are given as a range."""
    runs: list[list[str]] = []
    for index, dtype in enumerate(DTYPES):
        if dtype in dtypes:
            if not index or DTYPES[index - 1] not in dtypes:
                runs.append([])
            runs[-1].append(str(dtype).removeprefix("torch."))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)


def details(results: Results, names: list[str]) -> str:
    """One row for all entries that have the same outcomes."""
    rows = collections.defaultdict(list)
    for name in names:
        cells = [describe([d for d, x in results[name].items() if x == o]) for o in Outcome]
        if set(results[name].values()) <= {Outcome.FALLBACK}:
            cells[list(Outcome).index(Outcome.FALLBACK)] = "all"
        rows[" | ".join(cell or "-" for cell in cells)].append(f"`{name}`")
    lines = ["| Native | Library | Through the CPU | Fails | Entries |", "|---|---|---|---|---|"]
    by_size = sorted(rows.items(), key=lambda row: -len(row[1]))
    return "\n".join([*lines, *(f"| {cells} | {' '.join(row)} |" for cells, row in by_size)])


def page(results: Results) -> str:
    order = ", ".join(str(dtype).removeprefix("torch.") for dtype in DTYPES)
    sections = [
        "# Coverage",
        f"Written by `python -m torch_ext coverage --write FILE`, on the {ext.target()} target with"
        f" PyTorch {torch.__version__}.\nAn entry of PyTorch's operator database is native in a"
        ' dtype if all its samples run on our own kernels.\nIt is "library" if any of them calls'
        " [another's kernel](operators.md#library-kernels) on the device's\nmemory. The tests check"
        " the results, the other forms and the gradients.",
        summary(results),
        f"Ranges of dtypes follow this order: {order}.",
    ]
    for group, names in GROUPS.items():
        if measured := [name for name in names if name in results]:
            sections += [f"## {group}", details(results, measured)]
    return "\n\n".join(sections) + "\n"


def entries_matching(text: str) -> list[str]:
    pattern = text.strip().lower()
    names = GROUPS.get(pattern) or [x for x in NAMES if fnmatch.fnmatchcase(x.lower(), pattern)]
    if not names:
        raise argparse.ArgumentTypeError(
            f"no entry of PyTorch's operator database matches {text!r}"
        )
    return names


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m torch_ext coverage", description=__doc__)
    parser.add_argument(
        "entries",
        nargs="*",
        type=entries_matching,
        default=[NAMES],
        metavar="ENTRY",
        help=f"names, patterns such as 'scatter*', or groups: {', '.join(GROUPS)} (default: all)",
    )
    parser.add_argument(
        "--write",
        type=OutputFile("coverage table", "# Coverage\n"),
        metavar="FILE",
        help="write the docs' table here",
    )
    options = parser.parse_args(argv)
    results = measure([name for name in NAMES if any(name in names for names in options.entries)])
    print(summary(results))
    if options.write:
        options.write.write_text(page(results))
    missing = [name for name in NATIVE if not stays_on_device(results.get(name, {}))]
    if missing:
        print(
            f"\nEntries that should stay on the device, and do not:\n\n{details(results, missing)}"
        )
    return int(bool(missing))
