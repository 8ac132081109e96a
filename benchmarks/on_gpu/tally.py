"""Where one queue stands."""

import collections
import dataclasses

from on_gpu.journal import FAULTS, Event, State


@dataclasses.dataclass
class Tally:
    # None until a worker has collected them.
    cases: int | None = None
    passed_earlier: int = 0
    counts: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    why_skipped: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    faults: list[Event] = dataclasses.field(default_factory=list)
    unfinished: list[Event] = dataclasses.field(default_factory=list)
    # By worker.
    running: dict[str, str] = dataclasses.field(default_factory=dict)

    def add(self, event: Event) -> None:
        self.running.pop(event.worker, None)
        if event.state == State.READY:
            self.cases, self.passed_earlier = event.data["cases"], event.data["earlier"]
        elif event.state == State.STARTED:
            self.running[event.worker] = event.case
        elif event.state == State.UNFINISHED:
            self.unfinished.append(event)
        elif event.case:
            self.counts[event.state] += 1
        if event.state == State.SKIPPED:
            self.why_skipped[event.summary] += 1
        elif event.state in FAULTS:
            self.faults.append(event)

    @property
    def left(self) -> int:
        return (self.cases or 0) - self.passed_earlier - self.counts.total()

    @property
    def has_passed(self) -> bool:
        """So far. Without a single pass, nothing has been shown."""
        return not self.faults and bool(self.counts[State.PASSED] or self.passed_earlier)

    def __str__(self) -> str:
        if self.cases is None:
            return "no case was reached"
        counts = {state: self.counts[state] for state in State}
        parts = counts | {"passed in earlier calls": self.passed_earlier, "left": self.left}
        listed = ", ".join(f"{count:,} {what}" for what, count in parts.items() if count)
        return f"{self.cases:,} cases: {listed}" if listed else "there are no cases"
