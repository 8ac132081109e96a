"""Timings as Markdown, line by line, so that a row can be printed when it is measured."""

import functools
import platform
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import EXT, Peer
from torch_ext.bench.harness.text import format_ratio, format_seconds

_TIME_WIDTH = len("1000.00 ms")


@functools.cache
def cpu_name() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def processor(facts: dict[str, str]) -> str:
    """What the device ran on, from what its worker says of itself."""
    return cpu_name() if facts["target"] == "host" else facts["device_name"]


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


def _time_cell(row: Row, peer: Peer) -> str:
    if peer.name in row.failures:
        return "failed"
    return format_seconds(row.seconds[peer.name]) if peer.name in row.seconds else "-"


def timing_table(
    title: str, peers: Sequence[Peer], cases: Sequence[Case], row_of: Callable[[Case], Row]
) -> Iterator[str]:
    """Asks for each row only when the line before it has been taken."""
    timed = [EXT, *peers]
    ratios = [
        f"of {peer.name} bandwidth" if peer.fixed_expression else f"vs {peer.name}"
        for peer in peers
    ]
    header = ["case", *(peer.name for peer in timed), *ratios]
    widths = [
        max(map(len, ["case", *(case.name for case in cases)])),
        *(max(len(peer.name), _TIME_WIDTH) for peer in timed),
        *map(len, ratios),
    ]

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(str.ljust, cells, widths))} |"

    yield from [f"\n### {title}\n", line(header), line("-" * width for width in widths)]
    for row in map(row_of, cases):
        times = (_time_cell(row, peer) for peer in timed)
        yield line([row.case.name, *times, *(format_ratio(row.ratio(peer)) for peer in peers)])


def ratios_of(rows: Iterable[Row], peer: Peer) -> dict[str, float]:
    return {row.case.name: ratio for row in rows if (ratio := row.ratio(peer)) is not None}


def describe_mean(ratios: dict[str, float], processor: str) -> str:
    """A mean alone hides the cases that lose, and differs much between processors."""
    worst = min(ratios, key=ratios.__getitem__)
    return (
        f"geometric mean {format_ratio(statistics.geometric_mean(ratios.values()))} over "
        f"{len(ratios)}; lowest {format_ratio(ratios[worst])}, {worst}; on {processor}"
    )


def means(peers: Sequence[Peer], rows: Sequence[Row], processor: str) -> list[str]:
    return [
        f"- vs `{peer.name}`: {describe_mean(ratios, processor)}"
        for peer in peers
        if (ratios := ratios_of(rows, peer))
    ]


def section(
    title: str,
    peers: Sequence[Peer],
    cases: Sequence[Case],
    row_of: Callable[[Case], Row],
    processor: str,
) -> Iterator[str]:
    """Timings, their means and the failures, for the commands that have no goals."""
    row_of = functools.cache(row_of)
    yield from timing_table(title, peers, cases, row_of)
    rows = list(map(row_of, cases))
    failures = [
        f"- `{peer}` failed {row.case.name}: {why}"
        for row in rows
        for peer, why in row.failures.items()
    ]
    if notes := [*means(peers, rows, processor), *failures]:
        yield from ["", *notes]
