"""What happens during a check, as lines of JSON that many processes append to one file."""

import contextlib
import dataclasses
import enum
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


class State(enum.StrEnum):
    # Of a case.
    STARTED = "started"
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    HUNG = "hung"
    CRASHED = "crashed"
    # It was running when the step's time ran out.
    UNFINISHED = "unfinished"
    # Of a worker.
    READY = "ready"
    DONE = "done"
    BROKEN = "broken"


FAULTS = (State.FAILED, State.HUNG, State.CRASHED, State.BROKEN)


@dataclasses.dataclass(frozen=True)
class Event:
    queue: str
    worker: str
    state: State
    case: str = ""
    # Stands for the sources and the device that a verdict holds for.
    fingerprint: str = ""
    seconds: float = 0
    summary: str = ""
    detail: str = ""
    data: dict[str, Any] = dataclasses.field(default_factory=dict)


def parse(lines: Iterable[bytes]) -> Iterator[Event]:
    for line in lines:
        # A kill can cut a line short.
        with contextlib.suppress(ValueError, TypeError):
            yield Event(**json.loads(line))


@dataclasses.dataclass(frozen=True)
class Journal:
    path: Path
    # Also gets the verdicts, and keeps them for later calls.
    progress: Path
    fingerprint: str = ""

    def write(self, event: Event) -> None:
        is_verdict = bool(event.case) and event.state not in (State.STARTED, State.UNFINISHED)
        fields = vars(event) | {"fingerprint": self.fingerprint if is_verdict else ""}
        line = json.dumps({name: value for name, value in fields.items() if value}) + "\n"
        for path in (self.path, self.progress) if is_verdict else (self.path,):
            # One write to the end, so that the lines of two workers never mix.
            with path.open("ab", buffering=0) as file:
                file.write(line.encode())

    def last_verdicts(self, queue: str) -> dict[str, Event]:
        lines = self.progress.read_bytes().splitlines() if self.progress.exists() else []
        return {
            each.case: each for each in parse(lines) if each.queue == queue and each.fingerprint
        }


class Follower:
    """Reads a journal while it grows."""

    def __init__(self, journal: Journal) -> None:
        self._path = journal.path
        self._position = 0

    def news(self) -> list[Event]:
        with self._path.open("rb") as file:
            file.seek(self._position)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._position += len(whole_lines + newline)
        return list(parse(whole_lines.splitlines()))
