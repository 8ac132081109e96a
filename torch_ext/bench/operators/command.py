"""`python -m torch_ext bench`: times operators, chains and workloads."""

import argparse
import dataclasses
import functools
import json
import sys

import torch

from torch_ext.bench.harness import chart
from torch_ext.bench.harness.case import Case, add_cases_option
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import CPU_TUNED, CUDA, EXT, PEERS_OF_TARGET
from torch_ext.bench.harness.process import PeerError
from torch_ext.bench.harness.tables import print_lines
from torch_ext.bench.harness.team import Team
from torch_ext.bench.harness.text import chart_file, count, format_size, parse_size, results_file
from torch_ext.bench.models import checked
from torch_ext.bench.operators.cases import CASES, Kind
from torch_ext.bench.operators.goals import GOAL_SIZE
from torch_ext.bench.operators.report import Report
from torch_ext.bench.operators.session import WORKER, Session

DEFAULT_SIZES = {"host": [64, 64 << 10, 1 << 20, GOAL_SIZE["host"]], "cuda": [GOAL_SIZE["cuda"]]}


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench",
        description="Times the device beside PyTorch's own backends, and prints Markdown tables. "
        "Fails if the device gives a wrong result, but not if it misses a goal.",
        epilog="`bench numpy` times torch_ext.numpy beside NumPy and numexpr instead, "
        "`bench models` whole models, `bench layers` their layers, "
        "`bench sweep` thousands of calls in search of slow ones, "
        "and `bench costs` first calls, memory and growth. "
        "`bench trace` counts what the CUDA target asks of a GPU.",
    )
    add_cases_option(parser, CASES, CASES, " (default: all)")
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
    parser.add_argument(
        "--json", type=results_file, metavar="FILE", help="also write the results here"
    )
    parser.add_argument(
        "--chart", type=chart_file, metavar="FILE", help="draw the workloads as SVG"
    )
    return parser.parse_args(argv)


def run(options: argparse.Namespace, team: Team) -> Report:
    session = Session(team, options.peers)
    report = session.report
    sizes = sorted(set(options.sizes or DEFAULT_SIZES[report.target]))

    def save() -> None:
        if options.json:
            options.json.write_text(json.dumps(dataclasses.asdict(report), indent=1) + "\n")

    def measure(size: int, case: Case) -> Row:
        row = session.measure(case, size, options.compile_all or size == sizes[-1])
        save()
        return row

    save()
    print_lines(report.setup())
    for size in sizes:
        if cases := [case for case in options.cases if not case.sizes or size in case.sizes]:
            print_lines(report.timings(size, cases, functools.partial(measure, size)))
    print_lines(report.conclusion())
    return report


def chart_of(report: Report) -> str:
    rows = [row for row in report.rows if row.case.kind == Kind.WORKLOAD]
    size = max((row.size for row in rows), default=1)
    return chart.draw(
        [row for row in rows if row.size == size],
        CPU_TUNED if report.target == "host" else CUDA,
        f"{format_size(size)} float32 elements; {report.device_name}; {report.threads} threads",
    )


def main(argv: list[str]) -> int:
    options = parse(argv)
    if options.checked:
        torch.set_num_threads(options.threads)
        return checked.main(options.rounds)
    try:
        with Team(WORKER, options.threads, options.rounds) as team:
            report = run(options, team)
    except PeerError as error:
        print(f"The device could not start: {error}", file=sys.stderr)
        return 1
    if options.chart:
        try:
            options.chart.write_text(chart_of(report))
        except ValueError as error:
            print(error, file=sys.stderr)
            return 1
    device_failed = any(EXT.name in row.failures for row in report.rows)
    return int(device_failed or (options.strict and bool(report.unavailable)))
