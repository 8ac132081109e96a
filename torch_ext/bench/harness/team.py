"""The peers of one run, each in its process."""

import contextlib
from collections.abc import Iterable

from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.measure import WRONG_RESULT, Row, measure
from torch_ext.bench.harness.peers import EXT, Peer
from torch_ext.bench.harness.process import PeerError, PeerProcess


class Team(contextlib.AbstractContextManager["Team"]):
    """Raises PeerError if the device cannot start. Other peers may be missing."""

    def __init__(self, worker: str, threads: int, rounds: int) -> None:
        self._worker, self.threads, self.rounds = worker, threads, rounds
        self._processes: dict[Peer, PeerProcess] = {}
        # What each peer that has started says of itself.
        self.facts: dict[Peer, dict[str, str]] = {}
        # By name, with the reason.
        self.unavailable: dict[str, str] = {}
        self._start(EXT)

    def __exit__(self, *error: object) -> None:
        for peer in list(self._processes):
            self._stop(peer)

    @property
    def peers(self) -> list[Peer]:
        """Those beside the device."""
        return [peer for peer in self.facts if peer != EXT]

    def invite(self, peers: Iterable[Peer]) -> None:
        # They all import PyTorch at once.
        newcomers = {peer: PeerProcess(peer, self._worker) for peer in peers}
        self._processes |= newcomers
        for peer in newcomers:
            try:
                self._start(peer)
            except PeerError as error:
                self.unavailable[peer.name] = str(error)

    def introductions(self) -> list[str]:
        return [
            *(
                f"- `{peer.name}`: {', '.join([peer.description, *facts.values()])}"
                for peer, facts in self.facts.items()
            ),
            *(f"- `{name}` could not run: {why}" for name, why in self.unavailable.items()),
        ]

    def measure(self, case: Case, size: int, peers: Iterable[Peer]) -> Row:
        """The device beside these."""
        processes, failures = {}, {}
        for peer in [EXT, *peers]:
            try:
                processes[peer] = self._processes.get(peer) or self._start(peer)
            except PeerError as error:
                failures[peer.name] = str(error)
        row = measure(case, size, processes, self.rounds)
        for peer in processes:
            # A crash, or a fault on a GPU, would fail all its later cases too.
            if row.failures.get(peer.name, WRONG_RESULT) != WRONG_RESULT:
                self._stop(peer)
        row.failures |= failures
        return row

    def _start(self, peer: Peer) -> PeerProcess:
        process = self._processes.get(peer) or PeerProcess(peer, self._worker)
        self._processes[peer] = process
        try:
            facts = process.ask("start", device=peer.device, threads=self.threads)
            if peer.compiled:
                process.ask("check_compiler")
        except BaseException:
            self._stop(peer)
            raise
        self.facts[peer] = facts
        return process

    def _stop(self, peer: Peer) -> None:
        self._processes.pop(peer).close()
