"""A worker's side of a queue of cases, which it shares with the others through a folder."""

import dataclasses
import hashlib
import pickle
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from on_gpu.journal import Event, Journal, State
from on_gpu.logs import read_from
from on_gpu.order import still_to_run


@dataclasses.dataclass
class Assignment:
    queue: str
    worker: str
    journal: Journal
    # Holds a file for each case that a worker has taken.
    claims: Path
    # As they were when the step began, so that all workers find one order.
    verdicts: dict[str, Event]
    # Where the worker's own output goes.
    log: Path
    # Markdown for the report, from a worker that has more to say than verdicts.
    section: Path
    # By time.monotonic(), which all processes share.
    last_start: float

    def save(self, path: Path) -> None:
        path.write_bytes(pickle.dumps(self))

    @staticmethod
    def load(path: Path) -> "Assignment":
        assignment: Assignment = pickle.loads(path.read_bytes())
        return assignment

    def tell(self, state: State, case: str = "", **facts: Any) -> None:
        self.journal.write(Event(self.queue, self.worker, state, case, **facts))

    def take(self, cases: Sequence[str]) -> Iterator[str]:
        """Yields those that fall to this worker, each of which must get its `verdict`."""
        remaining = still_to_run(cases, self.verdicts, self.journal.fingerprint)
        self.tell(State.READY, data={"cases": len(cases), "earlier": len(cases) - len(remaining)})
        for case in remaining:
            if time.monotonic() > self.last_start:
                break
            if self.claim(case):
                self._started, self._offset = time.monotonic(), self.log.stat().st_size
                self.tell(State.STARTED, case, data={"log": self._offset})
                yield case
        self.tell(State.DONE)

    def verdict(self, state: State, case: str, **facts: Any) -> None:
        self.tell(state, case, seconds=round(time.monotonic() - self._started, 2), **facts)

    def output(self) -> str:
        """What has reached the log since the case began."""
        return read_from(self.log, self._offset)

    def claim(self, case: str) -> bool:
        """True for only one of the step's workers."""
        try:
            (self.claims / hashlib.sha256(case.encode()).hexdigest()).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True
