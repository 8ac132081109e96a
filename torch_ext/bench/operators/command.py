"""The benchmark's command line."""

import argparse
import contextlib
import dataclasses
import fnmatch
import json
import os
import sys
from pathlib import Path

import torch

from torch_ext.bench.harness.measure import measure
from torch_ext.bench.harness.peers import (
    CPU_COPY,
    EXT,
    PEERS_OF_TARGET,
    Peer,
    PeerError,
    PeerProcess,
)
from torch_ext.bench.harness.text import count, format_size, parse_size
from torch_ext.bench.models import checked
from torch_ext.bench.models import command as model_command
from torch_ext.bench.numpy import command as numpy_command
from torch_ext.bench.operators import chart, costs
from torch_ext.bench.operators.cases import BASIC_CASES, CASES, Case, Kind
from torch_ext.bench.operators.goals import GOAL_SIZE
from torch_ext.bench.operators.report import Report, cpu_name

DEFAULT_SIZES = {"host": [64, 64 << 10, 1 << 20, GOAL_SIZE["host"]], "cuda": [GOAL_SIZE["cuda"]]}
SUBCOMMANDS = {"numpy": numpy_command.main, "models": model_command.main, "costs": costs.main}


def cases_matching(pattern: str) -> list[Case]:
    cases = [case for case in CASES if pattern == case.kind or fnmatch.fnmatch(case.name, pattern)]
    if not cases:
        names = ", ".join(case.name for case in CASES)
        raise argparse.ArgumentTypeError(f"no case matches {pattern!r}; there are: {names}")
    return cases


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench",
        description="Times the device beside PyTorch's own backends, and prints Markdown tables. "
        "Fails if the device gives a wrong result, but not if it misses a goal.",
        epilog="`bench numpy` times torch_ext.numpy beside NumPy and numexpr instead, "
        "`bench models` whole models, and `bench costs` first calls, memory and growth.",
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        type=cases_matching,
        default=[CASES],
        metavar="CASE",
        help=f"names, patterns such as 'min*', or kinds: {', '.join(Kind)} (default: all)",
    )
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=parse_size,
        metavar="SIZE",
        help="element counts (default: 64 64K 1M 16M on the host target, 64M on cuda)",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=sorted({peer.name for peers in PEERS_OF_TARGET.values() for peer in peers}),
        help="whom to compare with (default: all that suit the target)",
    )
    parser.add_argument("--rounds", type=count, default=7, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads(), help="for all")
    parser.add_argument(
        "--compile-all",
        action="store_true",
        help="torch.compile takes seconds for each case and size, so by default it gets chains "
        "at every size and single operators and workloads only at the largest",
    )
    parser.add_argument(
        "--checked", action="store_true", help="instead, time models under torch_ext.check()"
    )
    parser.add_argument("--strict", action="store_true", help="also fail if a peer cannot start")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the workloads as SVG")
    return parser.parse_args(argv)


def run(options: argparse.Namespace, cleanup: contextlib.ExitStack) -> Report:
    processes: dict[Peer, PeerProcess] = {}

    def start(peer: Peer) -> dict[str, str]:
        process = cleanup.enter_context(contextlib.closing(PeerProcess(peer)))
        facts: dict[str, str] = process.ask("start", device=peer.device, threads=options.threads)
        if peer.compiled:
            process.ask("check_compiler")
        processes[peer] = process
        return facts

    device = start(EXT)
    report = Report(
        target=device["target"],
        device_name=device["device_name"],
        cpu_name=cpu_name(),
        torch_version=torch.__version__,
        threads=options.threads,
        rounds=options.rounds,
        load_average=os.getloadavg()[0],
    )
    suitable = {peer.name: peer for peer in PEERS_OF_TARGET[report.target]}
    for name in dict.fromkeys(suitable if options.peers is None else options.peers):
        try:
            if name not in suitable:
                raise PeerError(f"it is no peer of the {report.target} target")
            start(suitable[name])
            report.peers.append(suitable[name])
        except PeerError as error:
            report.unavailable[name] = str(error)

    sizes = sorted(set(options.sizes or DEFAULT_SIZES[report.target]))
    cases = [case for case in CASES if any(case in chosen for chosen in options.cases)]
    for size in sizes:
        print(f"Measuring at {format_size(size)} elements", file=sys.stderr)
        for case in cases:
            if case.sizes and size not in case.sizes:
                continue
            compiles = options.compile_all or case.kind == Kind.CHAIN or size == sizes[-1]
            compiles &= case in BASIC_CASES or case.kind == Kind.WORKLOAD
            takers = {
                peer: process
                for peer, process in processes.items()
                if (compiles or not peer.compiled)
                and (peer != CPU_COPY or case.kind == Kind.STREAM)
            }
            report.rows.append(measure(case, size, takers, options.rounds))
    return report


def main(argv: list[str]) -> int:
    if argv and argv[0] in SUBCOMMANDS:
        return SUBCOMMANDS[argv[0]](argv[1:])
    options = parse(argv)
    if options.checked:
        torch.set_num_threads(options.threads)
        return checked.main(options.rounds)
    try:
        with contextlib.ExitStack() as cleanup:
            report = run(options, cleanup)
    except PeerError as error:
        print(f"The device could not start: {error}", file=sys.stderr)
        return 1
    print(report.markdown())
    if options.json:
        options.json.write_text(json.dumps(dataclasses.asdict(report), indent=1) + "\n")
    if options.chart:
        try:
            options.chart.write_text(chart.draw(report))
        except ValueError as error:
            print(error, file=sys.stderr)
            return 1
    device_failed = any(EXT.name in row.failures for row in report.rows)
    return int(device_failed or (options.strict and bool(report.unavailable)))
