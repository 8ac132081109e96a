"""`python -m torch_ext bench layers`: times single layers beside eager CPU."""

import argparse
import functools

import torch

from torch_ext._table import table
from torch_ext.bench.harness.case import Case, add_cases_option
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import CPU_TUNED, EXT, Peer
from torch_ext.bench.harness.process import PeerError, ask_a_new_process
from torch_ext.bench.harness.tables import cpu_name, print_lines, processor, section
from torch_ext.bench.harness.team import Team
from torch_ext.bench.harness.text import count, format_bytes
from torch_ext.bench.layers.cases import CASES, Kind

WORKER = "torch_ext.bench.layers.worker"
READ = Peer("read", "a sum on CPU over as many bytes", "cpu", fixed_expression="read")


def memory(cases: list[Case], threads: int) -> str:
    def peak(peer: Peer, case: Case) -> str:
        return format_bytes(
            ask_a_new_process(peer, WORKER, threads, "peak_bytes", expression=case.expression)
        )

    rows = [[case.name, peak(EXT, case), peak(CPU_TUNED, case)] for case in cases]
    return f"\n### Peak memory\n\n{table(['case', EXT.name, CPU_TUNED.name], rows)}"


def run(options: argparse.Namespace, team: Team) -> list[Row]:
    rows = []

    def measure(peers: list[Peer], case: Case) -> Row:
        rows.append(row := team.measure(case, 0, peers))
        return row

    for kind in Kind:
        if cases := [case for case in options.cases if case.kind == kind]:
            peers = [CPU_TUNED, READ] if kind == Kind.WEIGHTS else [CPU_TUNED]
            row_of = functools.partial(measure, peers)
            print_lines(section(kind.title(), peers, cases, row_of, processor(team.facts[EXT])))
            if kind == Kind.ATTENTION:
                print(memory(cases, options.threads))
    return rows


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench layers",
        description="Times one row times weights that no cache holds, long attention, "
        "convolutions, pooling, padding, resizing, batches of 100,000 small problems, Fourier "
        "transforms, factorizations, rarer layers, special functions and sparse tensors, and "
        "prints Markdown tables. In a name, _last "
        "means channels_last, and _grad forward and backward; attention is always both. Fails if "
        "the device gives a wrong result, but not if it is slow.",
    )
    add_cases_option(parser, CASES, CASES, " (default: all)")
    parser.add_argument("--rounds", type=count, default=7, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    options = parser.parse_args(argv)
    print(f"- CPU: {cpu_name()}, {options.threads} threads; PyTorch {torch.__version__}")
    try:
        with Team(WORKER, options.threads, options.rounds) as team:
            rows = run(options, team)
    except PeerError as error:
        print(f"- A measurement failed: {error}")
        return 1
    return int(any(EXT.name in row.failures for row in rows))
