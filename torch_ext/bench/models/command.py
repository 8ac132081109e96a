"""`python -m torch_ext bench models`: times inference and training beside PyTorch's CPU."""

import argparse
import contextlib

import torch

from torch_ext.bench.harness.measure import measure
from torch_ext.bench.harness.peers import CPU, CPU_TUNED, CUDA, EXT, Peer, PeerError, PeerProcess
from torch_ext.bench.harness.text import count
from torch_ext.bench.models.cases import CASES, DEFAULT_CASES
from torch_ext.bench.operators.cases import Case, Kind
from torch_ext.bench.operators.report import cpu_name, section

PEERS = {peer.name: peer for peer in (CPU_TUNED, CPU, CUDA)}


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext bench models",
        description="Times models in float32, and prints a Markdown table. The pretrained ones "
        "need the transformers package, which downloads them. Fails if the device gives a wrong "
        "result, but not if it is slow.",
    )
    parser.add_argument(
        "--cases",
        nargs="+",
        type=str.lower,
        choices=CASES,
        default=[case.__name__ for case in DEFAULT_CASES],
        metavar="CASE",
        help=f"{', '.join(CASES)} (default: all but toy)",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=[CPU_TUNED.name],
        help=f"whom to compare with (default: {CPU_TUNED.name})",
    )
    parser.add_argument("--rounds", type=count, default=7, help="timings a median is taken of")
    parser.add_argument("--threads", type=count, default=torch.get_num_threads())
    return parser.parse_args(argv)


def spawn(peer: Peer) -> PeerProcess:
    """The other peers run as they would without the device."""
    registers = "1" if peer == EXT else "0"
    return PeerProcess(
        peer, "models/worker.py", TORCH_EXT_REGISTER=registers, HF_HUB_DISABLE_PROGRESS_BARS="1"
    )


def main(argv: list[str]) -> int:
    options = parse(argv)
    peers = [peer for name, peer in PEERS.items() if name in options.peers]
    names = [name for name in CASES if name in options.cases]
    print(f"- CPU: {cpu_name()}, {options.threads} threads; PyTorch {torch.__version__}")
    print(f"- Medians of {options.rounds} interleaved rounds; `vs` is the peer's time over ours")
    with contextlib.ExitStack() as cleanup:
        processes = {
            peer: cleanup.enter_context(contextlib.closing(spawn(peer))) for peer in [EXT, *peers]
        }
        for peer, process in processes.items():
            try:
                facts = process.ask("start", device=peer.device, threads=options.threads)
            except PeerError as error:
                print(f"- `{peer.name}` could not run: {error}")
                return 1
            print(f"- `{peer.name}`: {', '.join([peer.description, *facts.values()])}")
        for name in names:
            print(f"- `{name}`: {CASES[name].__doc__}", flush=True)
        # A model has its own size.
        rows = [
            measure(Case(name, Kind.CHAIN, name), 0, processes, options.rounds) for name in names
        ]
    print(f"\n{section('Models', peers, rows)}")
    return int(any(EXT.name in row.failures for row in rows))
