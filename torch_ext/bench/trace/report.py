"""The tables of `bench trace`."""

import collections

from torch_ext._table import table
from torch_ext.bench.harness.text import format_bytes, format_ratio
from torch_ext.bench.trace.counts import ColdStart, Launch, LibraryCall, Trace

SUMMARY = [
    *("case", "launches", "threads", "steps", "moved", "of least"),
    *("inputs", "scratch", "allocations", "library calls"),
]
COLD_SUMMARY = ["case", "first run", "kernels", "NVRTC in all", "slowest", "registers", "spilled"]


def _title(call: LibraryCall) -> str:
    return f"{call.name} {'>'.join(dict.fromkeys(call.dtypes))}"


def summary(name: str, trace: Trace) -> list[str]:
    """A + marks the counts that are too low, since a block was stopped."""
    more = "" if trace.is_complete else "+"
    calls = collections.Counter(map(_title, trace.library_calls))
    return [
        name,
        f"{len(trace.launches):,}",
        f"{trace.threads:,}",
        f"{trace.steps:,}{more}",
        format_bytes(trace.moved_bytes) + more,
        format_ratio(trace.moved_bytes / trace.least_bytes if trace.least_bytes else None),
        format_bytes(trace.input_bytes),
        format_bytes(trace.scratch_bytes),
        str(trace.driver_allocations),
        ", ".join(f"{count:,} {title}" for title, count in calls.items()),
    ]


def details(trace: Trace) -> str:
    """Like launches share a row, and those that move most come first."""
    groups: dict[tuple[str, int], list[Launch]] = collections.defaultdict(list)
    for launch in trace.launches:
        groups[launch.name, launch.threads].append(launch)
    rows = []
    for (name, threads), group in groups.items():
        moved = sum(launch.moved_bytes for launch in group)
        asked = sum(launch.asked_bytes for launch in group)
        steps = max(launch.steps for launch in group)
        stop = max(launch.stop for launch in group).removeprefix(f"kernel {name}: ")
        waste = format_ratio(moved / asked if asked else None)
        rows.append((moved, name, len(group), f"{threads:,}", f"{steps:,}", waste, stop))
    calls = collections.Counter(
        (f"{_title(call)} {call.sizes}", call.bytes) for call in trace.library_calls
    )
    rows += [(size * n, title, n, "", "", "", "") for (title, size), n in calls.items()]
    return table(
        ["moved", "launch", "times", "threads", "steps", "of asked", "stopped by"],
        [[format_bytes(moved), *map(str, rest)] for moved, *rest in sorted(rows, reverse=True)],
    )


def cold_summary(name: str, start: ColdStart) -> list[str]:
    kernels = start.compilations
    return [
        name,
        f"{start.seconds:.1f} s",
        str(len(kernels)),
        f"{sum(kernel.seconds for kernel in kernels):.1f} s",
        f"{max((kernel.seconds for kernel in kernels), default=0):.2f} s",
        str(max((kernel.registers for kernel in kernels), default=0)),
        f"{sum(kernel.spilled_bytes for kernel in kernels):,} B",
    ]


def cold_details(start: ColdStart) -> str:
    kernels = sorted(start.compilations, key=lambda kernel: -kernel.seconds)
    return table(
        ["NVRTC", "kernel", "registers", "spilled"],
        [
            [f"{k.seconds:.2f} s", k.name, str(k.registers), f"{k.spilled_bytes:,} B"]
            for k in kernels
        ],
    )
