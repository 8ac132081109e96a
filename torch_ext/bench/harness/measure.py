"""Times one case on all peers, interleaved, so that a noisy spell hits them alike."""

import dataclasses
import statistics

from torch_ext.bench.harness.case import Case
from torch_ext.bench.harness.peers import EXT, Peer
from torch_ext.bench.harness.process import PeerError, PeerProcess

WRONG_RESULT = "its result differs from CPU's"


@dataclasses.dataclass
class Row:
    """One case at one size. The dicts are keyed by the peer's name."""

    case: Case
    size: int
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    bytes_moved: dict[str, int] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)

    def ratio(self, peer: Peer) -> float | None:
        """How many times as fast as the peer "ext" is; against the copy, byte for byte."""
        if EXT.name not in self.seconds or peer.name not in self.seconds:
            return None
        speed_up = self.seconds[peer.name] / self.seconds[EXT.name]
        if peer.fixed_expression:
            return speed_up * self.bytes_moved[EXT.name] / self.bytes_moved[peer.name]
        return speed_up


def measure(case: Case, size: int, processes: dict[Peer, PeerProcess], rounds: int) -> Row:
    row = Row(case, size)
    # Compiling and checking are not timed, so all peers do them at once.
    for peer, process in processes.items():
        process.send(
            "prepare",
            expression=peer.fixed_expression or case.expression,
            size=size,
            compiled=peer.compiled,
            checked=peer.checked,
        )
    samples: dict[Peer, list[float]] = {}
    for peer, process in processes.items():
        try:
            prepared = process.receive()
            if not prepared["correct"]:
                raise PeerError(WRONG_RESULT)
            row.bytes_moved[peer.name] = prepared["bytes_moved"]
            samples[peer] = []
        except PeerError as error:
            row.failures[peer.name] = str(error)

    for request in ["warm_up", *["measure"] * rounds]:
        for peer in list(samples):
            try:
                samples[peer].append(processes[peer].ask(request))
            except PeerError as error:
                row.failures[peer.name] = str(error)
                del samples[peer]
    row.seconds = {peer.name: statistics.median(times[1:]) for peer, times in samples.items()}
    return row
