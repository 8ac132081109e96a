"""`python -m torch_ext bench numpy`: times torch_ext.numpy beside NumPy and numexpr."""

import argparse
import contextlib

import torch

from torch_ext.bench.harness.measure import measure
from torch_ext.bench.harness.peers import EXT, Peer, PeerError, PeerProcess
from torch_ext.bench.harness.text import count, format_size, parse_size
from torch_ext.bench.numpy.cases import CASES
from torch_ext.bench.operators.cases import Kind
from torch_ext.bench.operators.report import cpu_name, section

NUMPY = Peer("numpy", "NumPy as it comes", "numpy")
NUMPY_TUNED = Peer("numpy-tuned", "NumPy with tuned malloc", "numpy", tuned_malloc=True)
NUMEXPR = Peer("numexpr", "numexpr with tuned malloc", "numexpr", tuned_malloc=True)
PEERS = {peer.name: peer for peer in (NUMPY, NUMPY_TUNED, NUMEXPR)}
SECTIONS = {
    Kind.SINGLE: ("Functions", [NUMPY, NUMPY_TUNED]),
    Kind.CHAIN: ("Expressions", [NUMPY, NUMPY_TUNED, NUMEXPR]),
}


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench numpy",
        description="Times torch_ext.numpy beside NumPy and numexpr in float32, and prints "
        "Markdown tables. Fails if the device gives a wrong result, but not if it is slow.",
    )
    names = [case.name for case in CASES]
    parser.add_argument(
        "--cases", nargs="+", choices=names, default=names, metavar="CASE", help="(default: all)"
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="(default: all)")
    parser.add_argument("--size", type=parse_size, default="16M", help="elements (default: 16M)")
    parser.add_argument("--rounds", type=count, default=5, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    return parser.parse_args(argv)


def main(argv: list[str]) -> int:
    options = parse(argv)
    print(f"- CPU: {cpu_name()}, {options.threads} threads; {format_size(options.size)} elements")
    print(f"- Medians of {options.rounds} interleaved rounds; `vs` is the peer's time over ours")
    device_failed = False
    with contextlib.ExitStack() as cleanup:
        processes: dict[Peer, PeerProcess] = {}
        for peer in [EXT, *(peer for name, peer in PEERS.items() if name in options.peers)]:
            process = cleanup.enter_context(
                contextlib.closing(PeerProcess(peer, "numpy/worker.py"))
            )
            try:
                facts = process.ask("start", device=peer.device, threads=options.threads)
            except PeerError as error:
                print(f"- `{peer.name}` could not run: {error}")
                if peer == EXT:
                    return 1
            else:
                print(f"- `{peer.name}`: {peer.description} ({', '.join(facts.values())})")
                processes[peer] = process
        for kind, (title, suitable) in SECTIONS.items():
            peers = [peer for peer in suitable if peer in processes]
            present = {peer: processes[peer] for peer in [EXT, *peers]}
            cases = [case for case in CASES if case.kind == kind and case.name in options.cases]
            if rows := [measure(case, options.size, present, options.rounds) for case in cases]:
                print(f"\n{section(title, peers, rows)}", flush=True)
            device_failed |= any(EXT.name in row.failures for row in rows)
    return int(device_failed)
