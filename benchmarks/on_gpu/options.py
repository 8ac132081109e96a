"""The command line."""

import argparse
import math
import os
import re
from pathlib import Path

from on_gpu import ROOT
from on_gpu.steps import STEPS

STEP_NAMES = ["build", *STEPS]


def step_name(text: str) -> str:
    if text not in STEP_NAMES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(STEP_NAMES)}")
    return text


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError("must be above 0 and at most 1")
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def size(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*[KMkm]?", text):
        raise argparse.ArgumentTypeError("must be a number such as 4096, 64K or 16M")
    return text


def path(text: str) -> Path:
    """The workers start in another folder."""
    if Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder, but must name a file")
    return Path(text).absolute()


def parse(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add(
        "steps",
        nargs="*",
        type=step_name,
        default=STEP_NAMES,
        help=f"any of {', '.join(STEP_NAMES)} (default: all)",
    )
    add(
        "--report",
        type=path,
        default=os.path.join(os.environ.get("OUT") or ROOT / "build", "gpu-check.md"),
        help="the journal and the build's log go beside it (default: gpu-check.md in $OUT, or "
        "else in build/)",
    )
    add(
        "--progress",
        type=path,
        default=ROOT / "build" / "gpu-check-progress.jsonl",
        help="keeps the verdicts from call to call (default: build/gpu-check-progress.jsonl)",
    )
    add("--fresh", action="store_true", help="forget the earlier calls")
    add("--seconds", type=seconds, default=540, help="limit of all steps together (default: 540)")
    add("--case-seconds", type=seconds, default=60, help="a case has hung after this (default: 60)")
    add("--sample", type=fraction, default=1, help="share of each test function (default: 1)")
    add("--tests", nargs="+", metavar="TEST", help="what the suite and the sanitizer give pytest")
    add("--size", type=size, default="64M", help="elements in the benchmark (default: 64M)")
    add(
        "--jobs",
        type=count,
        default=min(len(os.sched_getaffinity(0)), 16),
        help="processes that run the suite (default: one for each core, and at most 16)",
    )
    options = parser.parse_args()
    if options.report.with_suffix(".jsonl") in (options.progress, options.report):
        parser.error("the report's name with .jsonl is the journal, which each call overwrites")
    return options
