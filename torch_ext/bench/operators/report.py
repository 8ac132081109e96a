"""A run's results, as Markdown."""

import dataclasses
import platform
import re
import statistics
from pathlib import Path

from torch_ext._table import table
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import EXT, Peer
from torch_ext.bench.harness.text import format_seconds, format_size
from torch_ext.bench.operators.cases import CASES
from torch_ext.bench.operators.goals import GOAL_SIZE, GOALS, Goal


def cpu_name() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


@dataclasses.dataclass
class Report:
    target: str
    device_name: str
    cpu_name: str
    torch_version: str
    threads: int
    rounds: int
    load_average: float
    peers: list[Peer] = dataclasses.field(default_factory=list)
    # Peers that could not start, with the reason.
    unavailable: dict[str, str] = dataclasses.field(default_factory=dict)
    rows: list[Row] = dataclasses.field(default_factory=list)

    def markdown(self) -> str:
        sizes = sorted({row.size for row in self.rows})
        sections = [self._setup(), *map(self._timings, sizes), self._failures(), self._goals()]
        return "\n\n".join(filter(None, sections))

    def _setup(self) -> str:
        return "\n".join(
            [
                f"- Device: {self.device_name} (target `{self.target}`)",
                f"- CPU: {self.cpu_name}, {self.threads} threads; PyTorch {self.torch_version}",
                f"- Load average at the start: {self.load_average:.1f}; other work skews timings",
                f"- Medians of {self.rounds} interleaved rounds; every call is waited for",
                "- float32, unless a case's name has another dtype",
                "- `vs` is the peer's time over ours, so above 1 is faster; `-` was not measured",
                *(f"- `{peer.name}`: {peer.description}" for peer in self.peers),
                *(f"- `{name}` could not run: {why}" for name, why in self.unavailable.items()),
            ]
        )

    def _timings(self, size: int) -> str:
        rows = [row for row in self.rows if row.size == size]
        return f"### {format_size(size)} elements\n\n{_timing_table(self.peers, rows)}"

    def _failures(self) -> str:
        lines = [
            f"- `{peer}`, {row.case.name} at {format_size(row.size)}: {why}"
            for row in self.rows
            for peer, why in row.failures.items()
        ]
        return "\n".join(["### Failures\n", *lines]) if lines else ""

    def _goals(self) -> str:
        rows = []
        for goal in GOALS[self.target]:
            size = goal.size or GOAL_SIZE[self.target]
            wanted = f"{goal.ratio}x {goal.peer.name}" + (
                f", mean {goal.mean}x" if goal.mean else ""
            )
            rows.append([goal.kind, format_size(size), wanted, *self._judge(goal, size)])
        return f"### Goals\n\n{table(['cases', 'elements', 'goal', 'measured', 'verdict'], rows)}"

    def _judge(self, goal: Goal, size: int) -> list[str]:
        ratios = {
            row.case.name: ratio
            for row in self.rows
            if (row.case.kind, row.size) == (goal.kind, size)
            and (ratio := row.ratio(goal.peer)) is not None
        }
        if not ratios:
            return ["-", "not measured"]
        span = f"{ratio_cell(min(ratios.values()))} to {ratio_cell(max(ratios.values()))}"
        mean = statistics.geometric_mean(ratios.values())
        span += f", mean {ratio_cell(mean)}"
        missed = [name for name, ratio in ratios.items() if ratio < goal.ratio]
        total = sum(case.kind == goal.kind for case in CASES)
        verdict = f"met by {len(ratios) - len(missed)} of {total}"
        verdict += f"; missed by {', '.join(missed)}" if missed else ""
        return [span, verdict + ("; the mean is missed" if mean < goal.mean else "")]


def section(title: str, peers: list[Peer], rows: list[Row]) -> str:
    """Timings and their means, for the commands that have no goals."""
    lines = [f"### {title}\n\n{_timing_table(peers, rows)}\n"]
    for peer in peers:
        if ratios := [(ratio, row.case.name) for row in rows if (ratio := row.ratio(peer))]:
            mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
            lowest, name = min(ratios)
            lines.append(
                f"- vs `{peer.name}`: geometric mean {ratio_cell(mean)} over {len(ratios)}; "
                f"lowest {ratio_cell(lowest)}, {name}"
            )
    lines += [
        f"- `{p}` failed {row.case.name}: {why}" for row in rows for p, why in row.failures.items()
    ]
    return "\n".join(lines)


def _timing_table(peers: list[Peer], rows: list[Row]) -> str:
    header = [
        "case",
        *(peer.name for peer in [EXT, *peers]),
        *("of copy bandwidth" if peer.fixed_expression else f"vs {peer.name}" for peer in peers),
    ]
    cells = [
        [
            row.case.name,
            *(time_cell(row, peer) for peer in [EXT, *peers]),
            *(ratio_cell(row.ratio(peer)) for peer in peers),
        ]
        for row in rows
    ]
    return table(header, cells)


def time_cell(row: Row, peer: Peer) -> str:
    if peer.name in row.failures:
        return "failed"
    return format_seconds(row.seconds[peer.name]) if peer.name in row.seconds else "-"


def ratio_cell(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"
