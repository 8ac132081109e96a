"""Keeps a step's workers running: names the case that hangs or crashes one, and starts another."""

import dataclasses
import itertools
import time
from collections.abc import Callable
from pathlib import Path

from on_gpu.assignment import Assignment
from on_gpu.journal import Event, Follower, Journal, State
from on_gpu.logs import excerpt, read_from
from on_gpu.process import Process, describe_status

_POLL_SECONDS = 0.1
# No case starts in the last part of a step, so that most workers end by themselves.
_CLOSING_SHARE = 0.05


@dataclasses.dataclass(frozen=True)
class Queue:
    name: str
    # It gets `--assignment=FILE` as its last argument.
    command: list[str]
    workers: int


@dataclasses.dataclass
class _Worker:
    queue: Queue
    assignment: Assignment
    process: Process
    # Its last event, and when that was seen.
    event: Event | None = None
    since: float = dataclasses.field(default_factory=time.monotonic)

    @property
    def state(self) -> State | None:
        return self.event.state if self.event else None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.since

    def blame(self, state: State, summary: str) -> None:
        """Its running case, or else the worker itself."""
        running = self.event if self.state == State.STARTED else None
        output = read_from(self.assignment.log, running.data["log"] if running else 0)
        self.assignment.tell(
            state,
            running.case if running else "",
            seconds=round(self.seconds, 2),
            summary=summary,
            detail=excerpt(output),
        )


class Supervisor:
    def __init__(
        self,
        journal: Journal,
        scratch: Path,
        case_seconds: float,
        listen: Callable[[list[Event]], None],
    ) -> None:
        self._journal, self._scratch = journal, scratch
        self._case_seconds, self._listen = case_seconds, listen
        self._follower = Follower(journal)
        self._numbers = itertools.count(1)
        self._workers: dict[str, _Worker] = {}

    def section_of(self, queue: Queue) -> Path:
        return self._scratch / f"{queue.name}.md"

    def run(self, queues: list[Queue], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._last_start = deadline - _CLOSING_SHARE * seconds
        self._verdicts = {queue.name: self._journal.last_verdicts(queue.name) for queue in queues}
        try:
            for queue in queues:
                for _ in range(queue.workers):
                    self._start(queue)
            while self._workers and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                self._catch_up()
                for worker in list(self._workers.values()):
                    self._tend(worker)
        finally:
            for worker in list(self._workers.values()):
                self._end(worker)
                if worker.state == State.STARTED:
                    worker.blame(State.UNFINISHED, f"it had run for {worker.seconds:.0f} s")
                elif worker.state is None:
                    worker.blame(State.UNFINISHED, "it was not ready for its first case")
            self._catch_up()

    def _start(self, queue: Queue) -> None:
        name = str(next(self._numbers))
        assignment = Assignment(
            queue.name,
            name,
            self._journal,
            claims=self._scratch / queue.name,
            verdicts=self._verdicts[queue.name],
            log=self._scratch / f"{name}.log",
            section=self.section_of(queue),
            last_start=self._last_start,
        )
        assignment.claims.mkdir(exist_ok=True)
        assignment.save(file := self._scratch / f"{name}.pickle")
        process = Process([*queue.command, f"--assignment={file}"], assignment.log)
        self._workers[name] = _Worker(queue, assignment, process)

    def _catch_up(self) -> None:
        events = self._follower.news()
        for event in events:
            if worker := self._workers.get(event.worker):
                worker.event, worker.since = event, time.monotonic()
        self._listen(events)

    def _end(self, worker: _Worker) -> None:
        worker.process.end()
        self._catch_up()
        del self._workers[worker.assignment.worker]

    def _tend(self, worker: _Worker) -> None:
        status, last_seen = worker.process.status(), worker.event
        # Starting up has no limit but the step's.
        if status is None and (last_seen is None or worker.seconds < self._case_seconds):
            return
        self._end(worker)
        is_in_a_case = worker.state == State.STARTED
        if status is not None:
            if is_in_a_case or status or worker.state is None:
                state = State.CRASHED if is_in_a_case else State.BROKEN
                worker.blame(state, f"its process ended with {describe_status(status)}")
        elif worker.event is last_seen:
            state = State.HUNG if is_in_a_case else State.BROKEN
            worker.blame(state, f"stopped at the limit of {self._case_seconds:g} s")
        elif is_in_a_case:
            worker.blame(State.UNFINISHED, "it began while its worker was being stopped")
        # One that has taken no case would only fail in the same way again.
        if worker.event and worker.event.case and time.monotonic() < self._last_start:
            self._start(worker.queue)
