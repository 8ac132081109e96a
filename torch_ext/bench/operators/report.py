"""A run's results, as Markdown."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator, Sequence

from torch_ext._table import table
from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import Peer
from torch_ext.bench.harness.tables import describe_mean, ratios_of, timing_table
from torch_ext.bench.harness.text import format_ratio, format_size
from torch_ext.bench.operators.cases import CASES
from torch_ext.bench.operators.goals import GOAL_SIZE, GOALS, Goal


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

    def setup(self) -> list[str]:
        return [
            f"- Device: {self.device_name} (target `{self.target}`)",
            f"- CPU: {self.cpu_name}, {self.threads} threads; PyTorch {self.torch_version}",
            f"- Load average at the start: {self.load_average:.1f}; other work skews timings",
            f"- Medians of {self.rounds} interleaved rounds; every call is waited for",
            "- float32, unless a case's name has another dtype",
            "- `vs` is the peer's time over ours, so above 1 is faster; `-` was not measured",
            *(f"- `{peer.name}`: {peer.description}" for peer in self.peers),
            *(f"- `{name}` could not run: {why}" for name, why in self.unavailable.items()),
        ]

    def timings(
        self, size: int, cases: Sequence[Case], row_of: Callable[[Case], Row]
    ) -> Iterator[str]:
        return timing_table(f"{format_size(size)} elements", self.peers, cases, row_of)

    def conclusion(self) -> list[str]:
        return [*self._failures(), *self._goals()]

    def _failures(self) -> list[str]:
        lines = [
            f"- `{peer}`, {row.case.name} at {format_size(row.size)}: {why}"
            for row in self.rows
            for peer, why in row.failures.items()
        ]
        return ["\n### Failures\n", *lines] if lines else []

    def _goals(self) -> list[str]:
        rows = []
        for goal in GOALS[self.target]:
            size = goal.size or GOAL_SIZE[self.target]
            wanted = f"{goal.ratio}x {goal.peer.name}" + (
                f", mean {goal.mean}x" if goal.mean else ""
            )
            rows.append([goal.kind, format_size(size), wanted, *self._judge(goal, size)])
        return ["\n### Goals\n", table(["cases", "elements", "goal", "measured", "verdict"], rows)]

    def _judge(self, goal: Goal, size: int) -> list[str]:
        rows = (row for row in self.rows if (row.case.kind, row.size) == (goal.kind, size))
        if not (ratios := ratios_of(rows, goal.peer)):
            return ["-", "not measured"]
        processor = self.cpu_name if self.target == "host" else self.device_name
        highest = format_ratio(max(ratios.values()))
        missed = [name for name, ratio in ratios.items() if ratio < goal.ratio]
        total = sum(case.kind == goal.kind for case in CASES)
        verdict = f"met by {len(ratios) - len(missed)} of {total}"
        verdict += f"; missed by {', '.join(missed)}" if missed else ""
        if statistics.geometric_mean(ratios.values()) < goal.mean:
            verdict += "; the mean is missed"
        return [f"up to {highest}; {describe_mean(ratios, processor)}", verdict]
