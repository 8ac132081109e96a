"""Builds, tests, sanitizes and benchmarks the CUDA target on a real GPU, and writes one report.

Uses the Python that runs it, and no network. A later call reruns what failed, and then goes on
where the last one stopped.
"""

import argparse
import contextlib
import re
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from on_gpu.fingerprint import fingerprint
from on_gpu.journal import Journal
from on_gpu.logs import excerpt, last_line, read_from
from on_gpu.options import STEP_NAMES, parse
from on_gpu.process import Process, describe_status
from on_gpu.report import QueueReport, Report, StepReport, fenced
from on_gpu.steps import STEPS, CannotRun
from on_gpu.supervisor import Supervisor

DESCRIBE_DEVICE = """
import platform, torch, torch_ext
print(f"Device: {torch.ext.get_device_name()}; PyTorch {torch.__version__}", end="; ")
print(f"Python {platform.python_version()}")
"""
DESCRIBE_SECONDS = 60


class Check:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.deadline = time.monotonic() + options.seconds
        self.report = Report(options.report, [name for name in STEP_NAMES if name in options.steps])
        self.journal_path: Path = options.report.with_suffix(".jsonl")
        for path in (options.report, options.progress):
            path.parent.mkdir(parents=True, exist_ok=True)
        self.journal_path.write_bytes(b"")
        if options.fresh:
            options.progress.unlink(missing_ok=True)
        self.report.write()

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[StepReport]:
        step, start = self.report.steps[name], time.monotonic()
        step.verdict = "running"
        self.report.write()
        try:
            yield step
        finally:
            if step.verdict == "running":
                step.verdict = "interrupted"
            step.seconds = time.monotonic() - start
            self.report.write()
            print(step.line(name), flush=True)

    def build(self) -> bool:
        """May take all the time, since nothing can run without it."""
        log = self.options.report.with_suffix(".build.log")
        self.report.steps["build"].note = f"Its output is in `{log.name}`."
        with self.step("build") as step:
            command = [sys.executable, "setup.py", "build_ext", "--inplace"]
            status = Process(command, log).finish(self.seconds_left)
            if status is None:
                step.verdict = "stopped at the time limit; the next call goes on with it"
            else:
                step.verdict = f"failed with {describe_status(status)}" if status else "passed"
            if status != 0:
                output = read_from(log)
                errors = "\n".join(re.findall(r".*\berror\b.*", output, re.IGNORECASE))
                step.note += f"\n\n{fenced(excerpt(errors if status and errors else output))}"
        return status == 0

    def find_device(self) -> bool:
        log = self.scratch / "device.log"
        process = Process([sys.executable, "-c", DESCRIBE_DEVICE], log)
        status = process.finish(min(self.seconds_left, DESCRIBE_SECONDS))
        output = read_from(log)
        found = re.search(r"^Device: .*", output, re.MULTILINE) if status == 0 else None
        why = "it did not answer in time" if status is None else last_line(output)
        self.report.device = found[0] if found else f"No usable device: {why}"
        print(self.report.device, flush=True)
        return bool(found)

    def run_queues(self, names: list[str]) -> None:
        journal = Journal(self.journal_path, self.options.progress, fingerprint(self.report.device))
        supervisor = Supervisor(journal, self.scratch, self.options.case_seconds, self.report.add)
        for position, name in enumerate(names):
            share = STEPS[name].weight / sum(STEPS[each].weight for each in names[position:])
            with self.step(name) as step:
                try:
                    queues = STEPS[name].queues(self.options)
                except CannotRun as reason:
                    step.verdict, step.note = "not run", f"{reason}."
                    continue
                for queue in queues:
                    step.queues[queue.name] = QueueReport(
                        queue.command, supervisor.section_of(queue)
                    )
                supervisor.run(queues, share * self.seconds_left)
                step.conclude()

    def run(self) -> bool:
        steps = self.report.steps
        names = [name for name in steps if name != "build"]
        if is_ready := ("build" not in steps or self.build()) and self.find_device():
            self.run_queues(names)
        else:
            for name in names:
                steps[name].verdict = "not run"
        self.report.write()
        return is_ready and all(step.has_passed for step in steps.values())


def main() -> int:
    options = parse(__doc__)
    # So that a time limit from outside also ends the workers, and names what they were running.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    print(f"Report: {options.report}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        return int(not Check(options, Path(scratch)).run())


if __name__ == "__main__":
    sys.exit(main())
