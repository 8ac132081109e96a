"""`python -m torch_ext bench models`: times whole models beside other ways to run them."""

import argparse
import functools

import torch

from torch_ext.bench.harness import chart
from torch_ext.bench.harness.case import Case, add_cases_option
from torch_ext.bench.harness.measure import Row
from torch_ext.bench.harness.peers import CPU, CPU_TUNED, CUDA, EXT, Peer
from torch_ext.bench.harness.process import PeerError
from torch_ext.bench.harness.tables import cpu_name, means, print_lines, processor, section
from torch_ext.bench.harness.team import Team
from torch_ext.bench.harness.text import chart_file, count
from torch_ext.bench.models.cases import BUILDERS, CASES, TOY, Kind, is_float32

WORKER = "torch_ext.bench.models.worker"
INFERENCE_PEERS = [
    Peer("compile", "torch.compile with frozen weights, tuned malloc", "cpu", True, compiled=True),
    Peer("onnxruntime", "ONNX Runtime, tuned malloc", "onnxruntime", tuned_malloc=True),
    Peer("openvino", "OpenVINO in float32, tuned malloc", "openvino", tuned_malloc=True),
]
PEERS = {peer.name: peer for peer in (CPU_TUNED, CPU, CUDA, *INFERENCE_PEERS)}


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench models",
        description="Times models, in float32 unless a name says otherwise, and prints Markdown "
        "tables. The pretrained ones need the transformers package, which downloads them. Fails "
        "if the device gives a wrong result, but not if it is slow or a peer is missing.",
    )
    add_cases_option(
        parser, [TOY, *CASES], CASES, f": {', '.join(BUILDERS)} (default: all but toy)"
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=[CPU_TUNED.name],
        help="whom to compare with; the last three take inference only, and the last two need "
        f"torch_ext[peers] (default: {CPU_TUNED.name})",
    )
    parser.add_argument("--rounds", type=count, default=7, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    parser.add_argument("--chart", type=chart_file, metavar="FILE", help="draw them as SVG")
    options = parser.parse_args(argv)
    if options.chart and CPU_TUNED.name not in options.peers:
        parser.error(f"--chart needs the peer {CPU_TUNED.name}")
    if len(options.cases) > 1:
        options.cases = [case for case in options.cases if case != TOY]
    return options


def run(options: argparse.Namespace, team: Team) -> list[Row]:
    rows = []

    def measure(peers: list[Peer], case: Case) -> Row:
        # A model has its own size.
        rows.append(row := team.measure(case, 0, peers))
        return row

    team.invite(peer for name, peer in PEERS.items() if name in options.peers)
    print_lines(team.introductions())
    print_lines(f"- `{case.name}`: {BUILDERS[case.name].__doc__}" for case in options.cases)
    eager_peers = [peer for peer in team.peers if peer not in INFERENCE_PEERS]
    ran_on = processor(team.facts[EXT])
    for kind in Kind:
        peers = team.peers if kind == Kind.INFERENCE else eager_peers
        if cases := [case for case in options.cases if case.kind == kind]:
            row_of = functools.partial(measure, peers)
            print_lines(section(kind.title(), peers, cases, row_of, ran_on))
    in_float32 = [row for row in rows if is_float32(row.case)]
    if len({row.case.kind for row in in_float32}) > 1 and eager_peers:
        print_lines(["\n### All in float32\n", *means(eager_peers, in_float32, ran_on)])
    return rows


def main(argv: list[str]) -> int:
    options = parse(argv)
    print(f"- CPU: {cpu_name()}, {options.threads} threads; PyTorch {torch.__version__}")
    print(f"- Medians of {options.rounds} interleaved rounds; `vs` is the peer's time over ours")
    try:
        with Team(WORKER, options.threads, options.rounds) as team:
            rows = run(options, team)
            ran_on = processor(team.facts[EXT])
    except PeerError as error:
        print(f"- `{EXT.name}` could not run: {error}")
        return 1
    if options.chart:
        try:
            subtitle = f"{ran_on}; {options.threads} threads"
            options.chart.write_text(chart.draw(rows, CPU_TUNED, subtitle))
        except ValueError as error:
            print(error)
            return 1
    return int(any(EXT.name in row.failures for row in rows))
