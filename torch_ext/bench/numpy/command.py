"""`python -m torch_ext bench numpy`: times torch_ext.numpy beside NumPy and numexpr."""

import argparse
import functools

import torch

from torch_ext.bench.harness.case import Case, add_cases_option
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import EXT, Peer
from torch_ext.bench.harness.process import PeerError
from torch_ext.bench.harness.tables import cpu_name, means, print_lines, processor, section
from torch_ext.bench.harness.team import Team
from torch_ext.bench.harness.text import count, format_size, parse_size
from torch_ext.bench.numpy.cases import CASES, Kind

WORKER = "torch_ext.bench.numpy.worker"
NUMPY = Peer("numpy", "NumPy as it comes", "numpy")
NUMPY_TUNED = Peer("numpy-tuned", "NumPy with tuned malloc", "numpy", tuned_malloc=True)
NUMEXPR = Peer("numexpr", "numexpr with tuned malloc", "numexpr", tuned_malloc=True)
PEERS = {peer.name: peer for peer in (NUMPY, NUMPY_TUNED, NUMEXPR)}


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench numpy",
        description="Times torch_ext.numpy beside NumPy and numexpr in float32, and prints "
        "Markdown tables. Fails if the device gives a wrong result, but not if it is slow.",
    )
    add_cases_option(parser, CASES, CASES, " (default: all)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="(default: all)")
    parser.add_argument("--size", type=parse_size, default="16M", help="elements (default: 16M)")
    parser.add_argument("--rounds", type=count, default=5, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    return parser.parse_args(argv)


def run(options: argparse.Namespace, team: Team) -> list[Row]:
    rows = []

    def measure(peers: list[Peer], case: Case) -> Row:
        rows.append(row := team.measure(case, options.size, peers))
        return row

    team.invite(peer for name, peer in PEERS.items() if name in options.peers)
    print_lines(team.introductions())
    for kind in Kind:
        peers = [peer for peer in team.peers if peer != NUMEXPR or kind == Kind.EXPRESSIONS]
        if cases := [case for case in options.cases if case.kind == kind]:
            row_of = functools.partial(measure, peers)
            print_lines(section(kind.title(), peers, cases, row_of, processor(team.facts[EXT])))
    peers = [peer for peer in team.peers if peer != NUMEXPR]
    if overall := means(peers, rows, processor(team.facts[EXT])):
        print_lines(["\n### All\n", *overall])
    return rows


def main(argv: list[str]) -> int:
    options = parse(argv)
    print(f"- CPU: {cpu_name()}, {options.threads} threads; {format_size(options.size)} elements")
    print(f"- Medians of {options.rounds} interleaved rounds; `vs` is the peer's time over ours")
    try:
        with Team(WORKER, options.threads, options.rounds) as team:
            return int(any(EXT.name in row.failures for row in run(options, team)))
    except PeerError as error:
        print(f"- `{EXT.name}` could not run: {error}")
        return 1
