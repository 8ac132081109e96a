"""`python -m torch_ext bench costs`: the first call, peak memory, and how time grows."""

import argparse
import math

import torch

from torch_ext._table import table
from torch_ext.bench.harness.peers import CPU, CPU_COMPILE, EXT
from torch_ext.bench.harness.process import PeerError, ask_a_new_process
from torch_ext.bench.harness.tables import cpu_name
from torch_ext.bench.harness.text import (
    count,
    format_bytes,
    format_seconds,
    format_size,
    parse_size,
)
from torch_ext.bench.operators.cases import CASES, Kind

WORKER = "torch_ext.bench.operators.costs_worker"
WORKLOADS = {case.name: case.expression for case in CASES if case.kind == Kind.WORKLOAD}


def first_call(threads: int, size: int) -> str:
    rows = []
    for name, expression in WORKLOADS.items():
        ours, theirs = (
            ask_a_new_process(
                peer,
                WORKER,
                threads,
                "first_call",
                expression=expression,
                size=size,
                compiled=peer.compiled,
            )
            for peer in (EXT, CPU_COMPILE)
        )
        rows.append([name, format_seconds(ours), f"{theirs:.1f} s", f"{theirs / ours:.0f}x"])
    header = ["case", "ext", "compile, cold", "vs compile"]
    return f"### The first call in a new process\n\n{table(header, rows)}"


def memory(threads: int, size: int) -> str:
    expression, points = WORKLOADS["nearest_neighbour"], math.isqrt(size)
    ours, theirs = (
        ask_a_new_process(
            peer, WORKER, threads, "peak_bytes", expression=expression, size=16 * size
        )
        for peer in (EXT, CPU)
    )
    rows = [["ext", format_bytes(ours)], ["cpu", format_bytes(theirs)]]
    title = f"Nearest neighbour, {points} x {points} x 16"
    return f"### {title}\n\n{table(['peer', 'peak memory'], rows)}"


def growth(threads: int, size: int) -> str:
    chain = "functools.reduce(lambda t, i: t * 0.5 + i, range({} // 2), x)"
    pieces = "[out[i // 128, i % 128].add_(1) for i in range({})][0]"
    series = {
        "tanh_gelu": [(WORKLOADS["tanh_gelu"], n) for n in (size, 10 * size)],
        "softmax_by_hand": [(WORKLOADS["softmax_by_hand"], n) for n in (size, 10 * size)],
        "1,000 chained operators": [(chain.format(n), 1024) for n in (1000, 10_000)],
        "1,000 updates of one tensor": [(pieces.format(n), 1 << 14) for n in (1000, 10_000)],
    }
    rows = []
    for name, pair in series.items():
        less, more = (
            ask_a_new_process(EXT, WORKER, threads, "best_call", expression=expression, size=n)
            for expression, n in pair
        )
        label = f"{name}, {format_size(pair[0][1])} elements"
        rows.append([label, format_seconds(less), format_seconds(more), f"{more / less:.1f}x"])
    return f"### Growth\n\n{table(['case', 'time', 'ten times as much', 'ratio'], rows)}"


PARTS = {"first-call": first_call, "memory": memory, "growth": growth}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench costs",
        description="Measures each figure in a process of its own, and prints Markdown tables.",
    )
    parser.add_argument(
        "--parts",
        nargs="+",
        type=str.lower,
        choices=PARTS,
        default=list(PARTS),
        help="(default: all)",
    )
    parser.add_argument("--size", type=parse_size, default="16M", help="elements (default: 16M)")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    options = parser.parse_args(argv)
    print(f"- CPU: {cpu_name()}, {options.threads} threads; PyTorch {torch.__version__}")
    try:
        for part in options.parts:
            print(f"\n{PARTS[part](options.threads, options.size)}", flush=True)
    except PeerError as error:
        print(f"- A measurement failed: {error}")
        return 1
    return 0
