"""`python -m torch_ext bench sweep`: times many calls beside eager CPU, and lists the worst."""

import argparse
import contextlib
import statistics

import torch

from torch_ext._table import table
from torch_ext.bench.harness.case import add_cases_option
from torch_ext.bench.harness.measure import WRONG_RESULT
from torch_ext.bench.harness.peers import EXT
from torch_ext.bench.harness.process import PeerError, PeerProcess
from torch_ext.bench.harness.tables import cpu_name
from torch_ext.bench.harness.text import count
from torch_ext.bench.sweep.cases import CASES

WORKER = "torch_ext.bench.sweep.worker"
CLIFF = 0.5


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench sweep",
        description="Times operators over dtypes, row lengths and layouts, on a few rows of a "
        "large table and on thousands of small tensors, beside eager CPU with tuned malloc. A case "
        "is named by its expression, shape and dtype. Fails if the device gives a wrong result, "
        "but not if it is slow.",
    )
    add_cases_option(parser, CASES, CASES, " (default: all)")
    parser.add_argument("--worst", type=count, default=30, help="how many cases to list")
    parser.add_argument("--rounds", type=count, default=3, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    return parser.parse_args(argv)


def summary(kind: str, ratios: list[float]) -> list[str]:
    mean, cliffs = statistics.geometric_mean(ratios), sum(ratio < CLIFF for ratio in ratios)
    return [kind, str(len(ratios)), f"{mean:.2f}x", f"{min(ratios):.2f}x", str(cliffs)]


def main(argv: list[str]) -> int:
    options = parse(argv)
    print(f"- CPU: {cpu_name()}, {options.threads} threads; PyTorch {torch.__version__}")
    rows: list[tuple[float, list[str]]] = []
    ratios: dict[str, list[float]] = {}
    has_failed = False
    with contextlib.closing(PeerProcess(EXT, WORKER)) as process:
        process.ask("start", device=EXT.device, threads=options.threads)
        for case in options.cases:
            try:
                times = process.ask("compare", expression=case.expression, rounds=options.rounds)
                if times is not None and not times["correct"]:
                    raise PeerError(WRONG_RESULT)
            except PeerError as error:
                print(f"- `{case.name}` failed: {error}")
                has_failed, times = True, None
            if times is not None:
                ratio = times["cpu"] / times["ext"]
                ratios.setdefault(case.kind, []).append(ratio)
                cells = [f"{times[device] * 1e6:,.0f} us" for device in ("ext", "cpu")]
                rows.append((ratio, [f"`{case.name}`", *cells, f"{ratio:.2f}x"]))
    if rows:
        ratios["all"] = [ratio for ratio, _ in rows]
        summaries = [summary(kind, each) for kind, each in ratios.items()]
        print(f"\n{table(['kind', 'cases', 'mean', 'lowest', f'below {CLIFF}x'], summaries)}")
        worst = [cells for _, cells in sorted(rows)[: options.worst]]
        print(f"\n{table(['case', 'ext', 'cpu-tuned', 'vs cpu-tuned'], worst)}")
    return int(has_failed)
