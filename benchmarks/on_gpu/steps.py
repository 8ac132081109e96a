"""What each step after the build runs."""

import argparse
import dataclasses
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from on_gpu import ROOT
from on_gpu.supervisor import Queue

# In the order in which their files take turns: those that reach every kind of kernel come first.
TEST_FOLDERS = (
    *("operators", "fusion", "models", "cuda"),
    *("opinfo", "runtime", "numpy_api", "checker", "libraries", "project"),
)
# Between them, these reach every kind of kernel.
SANITIZED_TESTS = (
    *("binary", "sum", "scan", "sort", "indexing", "row_sequences"),
    *("copy", "minmax", "wide_indexing"),
)


class CannotRun(Exception):
    """Something that a step needs is missing."""


def _pytest(options: argparse.Namespace, tests: list[str]) -> list[str]:
    return [
        # One thread each: the workers already fill the cores.
        *("env", "OMP_NUM_THREADS=1", sys.executable, "-m", "pytest", "-p", "on_gpu.pytest_worker"),
        # What C++ prints as it dies must reach the log, and so must the stack of a hung test.
        *("--capture=sys", "-o", f"faulthandler_timeout={0.8 * options.case_seconds:g}"),
        *("-qq", "--tb=short", "--no-summary", "-p", "no:cacheprovider"),
        *("-m", "not network and not target_independent"),
        f"--share={options.sample}",
        *(options.tests or tests),
    ]


def suite(options: argparse.Namespace) -> list[Queue]:
    folders = [f"test/{folder}" for folder in TEST_FOLDERS]
    # Its planted faults would read like real ones.
    tests = [*folders, "--ignore=test/project/test_gpu_check.py"]
    return [Queue("suite", _pytest(options, tests), options.jobs)]


def sanitizer(options: argparse.Namespace) -> list[Queue]:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if not program:
        raise CannotRun(f"compute-sanitizer is neither on PATH nor in {toolkit}")
    files = [file for name in SANITIZED_TESTS for file in ROOT.glob(f"test/*/test_{name}.py")]
    pytest = _pytest(options, [str(file.relative_to(ROOT)) for file in files])
    return [
        Queue(
            tool,
            [program, f"--tool={tool}", "--target-processes=all", "--error-exitcode=1", *pytest],
            workers=max(options.jobs // 4, 1),
        )
        for tool in ("memcheck", "racecheck")
    ]


def _benchmark(name: str, *arguments: str) -> list[Queue]:
    return [Queue(name, [sys.executable, "-m", "on_gpu.bench_worker", *arguments], workers=1)]


def models(options: argparse.Namespace) -> list[Queue]:
    return _benchmark("models", "models")


def bench(options: argparse.Namespace) -> list[Queue]:
    return _benchmark("bench", "operators", f"--size={options.size}")


@dataclasses.dataclass(frozen=True)
class Step:
    queues: Callable[[argparse.Namespace], list[Queue]]
    # Its part of the time that the build leaves. What it does not use goes to the later steps.
    weight: int


STEPS = {
    "suite": Step(suite, weight=8),
    "models": Step(models, weight=3),
    "sanitizer": Step(sanitizer, weight=4),
    "bench": Step(bench, weight=5),
}
