"""Builds, tests, sanitizes and benchmarks the CUDA target on a real GPU, and writes one report.

Uses the Python that runs it, and no network.
"""

import argparse
import contextlib
import dataclasses
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))
REPORTED_LINES = 40

DESCRIBE_DEVICE = """
import platform, torch, torch_ext
print(f"{torch.ext.get_device_name()}; PyTorch {torch.__version__}", end="; ")
print(f"Python {platform.python_version()}")
"""
DESCRIBE_SECONDS = 30
# Between them, these reach every kind of kernel.
SANITIZED_TESTS = [
    f"test/test_{name}.py" for name in ("binary", "copy", "minmax", "sum", "wide_indexing")
]

# Commands by name, which run at the same time.
Commands = dict[str, list[str]]


class CannotRun(Exception):
    """Something that a step needs is missing."""


@dataclasses.dataclass
class Outcome:
    command: list[str]
    verdict: str
    output: str

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"


def run(command: list[str], seconds: float) -> Outcome:
    # A file, unlike a pipe, cannot be held open by a descendant that outlives the limit.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env={**os.environ, "TORCH_EXT_TARGET": "cuda"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = process.wait(seconds)
            verdict = f"failed with status {status}" if status else "passed"
        except subprocess.TimeoutExpired:
            verdict = f"stopped at the limit of {seconds:.0f} s"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return Outcome(command, verdict, output.read().strip())


def pytest_shards(count: int, *arguments: str) -> Commands:
    # One thread each: the shards already fill the cores.
    pytest = ["env", "OMP_NUM_THREADS=1", sys.executable, "-m", "pytest", "-q", "--tb=short"]
    shards = [f"{index + 1}/{count}" for index in range(count)]
    return {f"shard {shard}": [*pytest, f"--shard={shard}", *arguments] for shard in shards}


def build(options: argparse.Namespace) -> Commands:
    return {"build": [sys.executable, "setup.py", "build_ext", "--inplace"]}


def suite(options: argparse.Namespace) -> Commands:
    # These need the transformers package, or the network.
    ignored = [
        f"--ignore=test/test_{name}.py" for name in ("examples", "pretrained", "transformers")
    ]
    return pytest_shards(min(CORES, 16), f"--sample={options.sample}", *ignored)


def sanitizer(options: argparse.Namespace) -> Commands:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if not program:
        raise CannotRun(f"compute-sanitizer is neither on PATH nor in {toolkit}")
    shards = pytest_shards(min(max(CORES // 4, 1), 4), "--sample=0.02", *SANITIZED_TESTS)
    return {
        f"{tool}, {name}": [
            program,
            f"--tool={tool}",
            "--target-processes=all",
            "--error-exitcode=1",
            *command,
        ]
        for tool in ("memcheck", "racecheck")
        for name, command in shards.items()
    }


def bench(options: argparse.Namespace) -> Commands:
    return {"bench": [sys.executable, "-m", "torch_ext", "bench", "--strict"]}


@dataclasses.dataclass(frozen=True)
class Step:
    commands: Callable[[argparse.Namespace], Commands]
    # Its part of the time limit. What a step leaves unused goes to the later ones.
    weight: int
    prints_markdown: bool = False


STEPS = {
    "build": Step(build, weight=6),
    "suite": Step(suite, weight=4),
    "sanitizer": Step(sanitizer, weight=2),
    "bench": Step(bench, weight=6, prints_markdown=True),
}


def describe(name: str, outcome: Outcome, prints_markdown: bool) -> str:
    lines = outcome.output.splitlines()
    if prints_markdown and (outcome.passed or "###" in outcome.output):
        detail = outcome.output
    else:
        detail = "\n".join(["```", *lines[-(2 if outcome.passed else REPORTED_LINES) :], "```"])
    return f"**{name}: {outcome.verdict}.** `{shlex.join(outcome.command)}`\n\n{detail}"


def run_step(step: Step, options: argparse.Namespace, seconds: float) -> tuple[str, str]:
    """Returns the verdict, and the step's section of the report."""
    try:
        commands = step.commands(options)
    except CannotRun as reason:
        return "not run", f"{reason}."
    with ThreadPoolExecutor(len(commands)) as pool:
        outcomes = list(pool.map(lambda command: run(command, seconds), commands.values()))
    details = [
        describe(name, outcome, step.prints_markdown)
        for name, outcome in zip(commands, outcomes, strict=True)
    ]
    verdict = next((outcome.verdict for outcome in outcomes if not outcome.passed), "passed")
    return verdict, "\n\n".join(details)


def step_name(text: str) -> str:
    if text not in STEPS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(STEPS)}")
    return text


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "steps",
        nargs="*",
        type=step_name,
        default=list(STEPS),
        help=f"any of {', '.join(STEPS)} (default: all)",
    )
    parser.add_argument(
        "--report",
        type=Path,
        default=Path(os.environ.get("OUT") or ROOT / "build", "gpu-check.md"),
        help="default: gpu-check.md in $OUT, or else in build/",
    )
    parser.add_argument(
        "--seconds", type=float, default=500, help="time limit of all steps together (default: 500)"
    )
    parser.add_argument(
        "--sample", type=float, default=0.5, help="the share of the suite to run (default: 0.5)"
    )
    return parser.parse_args()


def main() -> int:
    options = parse()
    deadline = time.monotonic() + options.seconds
    steps = {name: step for name, step in STEPS.items() if name in options.steps}
    remaining_weight = sum(step.weight for step in steps.values())
    verdicts: dict[str, str] = {}
    summary, sections = [], []
    for name, step in steps.items():
        start = time.monotonic()
        if verdicts.get("build", "passed") == "passed":
            limit = (deadline - start) * step.weight / remaining_weight
            verdicts[name], detail = run_step(step, options, limit)
        else:
            verdicts[name], detail = "not run", "The build did not succeed."
        remaining_weight -= step.weight
        summary.append(f"- {name}: {verdicts[name]} ({time.monotonic() - start:.0f} s)")
        sections.append(f"## {name}\n\n{detail}")
        print(summary[-1], flush=True)

    device = run([sys.executable, "-c", DESCRIBE_DEVICE], DESCRIBE_SECONDS)
    last_line = device.output.rpartition("\n")[2] or device.verdict
    heading = f"# GPU check\n\n{'Device' if device.passed else 'No usable device'}: {last_line}"
    options.report.parent.mkdir(parents=True, exist_ok=True)
    options.report.write_text("\n\n".join([heading, "\n".join(summary), *sections]) + "\n")
    print(f"Report: {options.report}")
    return int(not device.passed or any(verdict != "passed" for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main())
