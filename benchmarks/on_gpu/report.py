"""The report, which is written again as things happen, so that a kill leaves a useful one."""

import dataclasses
import shlex
import time
from pathlib import Path

from on_gpu.journal import FAULTS, Event
from on_gpu.tally import Tally

_SECONDS_BETWEEN_WRITES = 1
# The journal has the rest.
_MOST_DETAILED, _MOST_NAMED, _MOST_REASONS = 25, 500, 8


def fenced(text: str) -> str:
    return f"````\n{text}\n````" if text else ""


def _named(event: Event) -> str:
    subject = f"`{event.case}`" if event.case else f"worker {event.worker}"
    return f"- **{event.state}**: {subject}: {event.summary}"


@dataclasses.dataclass
class QueueReport:
    command: list[str]
    # Its worker may write this.
    section: Path
    tally: Tally = dataclasses.field(default_factory=Tally)

    def paragraphs(self, name: str) -> list[str]:
        tally = self.tally
        lines = [f"- running: `{case}`" for case in tally.running.values()]
        lines += map(_named, [*tally.faults[:_MOST_NAMED], *tally.unfinished])
        if len(tally.faults) > _MOST_NAMED:
            lines.append(f"- and {len(tally.faults) - _MOST_NAMED:,} more faults, in the journal")
        lines += [
            f"- {count:,} skipped: {reason}"
            for reason, count in tally.why_skipped.most_common(_MOST_REASONS)
        ]
        # One cause often fails many cases, and one example of it is enough.
        examples: dict[tuple[str, str], Event] = {}
        for event in [*tally.faults, *tally.unfinished]:
            if event.detail:
                examples.setdefault((event.case.partition("[")[0], event.summary), event)
        return [
            f"**{name}**, {tally}. `{shlex.join(self.command)}`",
            "\n".join(lines),
            self.section.read_text() if self.section.exists() else "",
            *(
                f"### {event.case or f'Worker {event.worker}'}\n\n{fenced(event.detail)}"
                for event in list(examples.values())[:_MOST_DETAILED]
            ),
        ]


@dataclasses.dataclass
class StepReport:
    verdict: str = "not started"
    seconds: float | None = None
    note: str = ""
    queues: dict[str, QueueReport] = dataclasses.field(default_factory=dict)

    @property
    def has_passed(self) -> bool:
        return self.verdict.startswith("passed")

    def conclude(self) -> None:
        tallies = [queue.tally for queue in self.queues.values()]
        if any(tally.faults for tally in tallies):
            self.verdict = "failed"
        elif not all(tally.has_passed for tally in tallies):
            self.verdict = "no result"
        else:
            self.verdict = "passed so far" if any(tally.left for tally in tallies) else "passed"

    def line(self, name: str) -> str:
        seconds = "" if self.seconds is None else f" ({self.seconds:.0f} s)"
        tallies = [
            str(queue.tally) if each == name else f"{each}, {queue.tally}"
            for each, queue in self.queues.items()
        ]
        return "; ".join([f"- {name}: {self.verdict}{seconds}", *tallies])


class Report:
    def __init__(self, path: Path, steps: list[str]) -> None:
        self.path = path
        self.device = ""
        self.steps = {name: StepReport() for name in steps}
        self._written = 0.0
        self._is_behind = False

    def add(self, events: list[Event]) -> None:
        queues = {name: each for step in self.steps.values() for name, each in step.queues.items()}
        for event in events:
            queues[event.queue].tally.add(event)
            if event.state in FAULTS:
                print(f"  {_named(event)}", flush=True)
        self._is_behind |= bool(events)
        if self._is_behind and time.monotonic() > self._written + _SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        summary = "\n".join(step.line(name) for name, step in self.steps.items())
        paragraphs = ["# GPU check", self.device, summary]
        for name, step in self.steps.items():
            body = [text for each, queue in step.queues.items() for text in queue.paragraphs(each)]
            paragraphs += [f"## {name}", step.note, *body] if step.note or body else []
        replace(self.path, "\n\n".join(filter(None, paragraphs)) + "\n")
        self._written, self._is_behind = time.monotonic(), False


def replace(path: Path, text: str) -> None:
    """Neither a reader nor a kill finds it half written."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text, errors="backslashreplace")
    draft.replace(path)
