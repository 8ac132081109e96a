"""The speeds that each target is meant to reach."""

import dataclasses

from torch_ext.bench.harness.peers import (
    COPY,
    CPU_COMPILE,
    CPU_COPY,
    CPU_TUNED,
    CUDA,
    CUDA_COMPILE,
    Peer,
)
from torch_ext.bench.operators.cases import KERNEL_KINDS, Kind


@dataclasses.dataclass(frozen=True)
class Goal:
    """Every case of this kind reaches this `Row.ratio` against the peer."""

    kind: Kind
    peer: Peer
    ratio: float
    # None for the target's GOAL_SIZE.
    size: int | None = None
    # For the geometric mean.
    mean: float = 0


GOAL_SIZE = {"host": 16 << 20, "cuda": 64 << 20}
GOALS = {
    "host": [
        Goal(Kind.WORKLOAD, CPU_TUNED, 1.5, mean=4),
        Goal(Kind.WORKLOAD, CPU_COMPILE, 0.9, mean=1.1),
        Goal(Kind.STREAM, CPU_COPY, 0.8),
        Goal(Kind.SMALL, CPU_TUNED, 1.4, 64),
        *(
            Goal(kind, CPU_TUNED, 0.9, size, 1.5)
            for kind in (Kind.SINGLE, Kind.VARIANT)
            for size in (1 << 20, 16 << 20)
        ),
        Goal(Kind.MIN_DIM, CPU_TUNED, 1.5),
        Goal(Kind.CHAIN, CPU_TUNED, 2.5),
        *(
            Goal(kind, CPU_TUNED, 0.8, size)
            for kind in KERNEL_KINDS
            for size in (1 << 20, 16 << 20)
        ),
    ],
    "cuda": [
        Goal(Kind.WORKLOAD, CUDA, 3),
        Goal(Kind.WORKLOAD, CUDA_COMPILE, 1),
        Goal(Kind.SINGLE, COPY, 0.9),
        Goal(Kind.SINGLE, CUDA, 1.0),
        Goal(Kind.MIN_DIM, COPY, 0.9),
        Goal(Kind.MIN_DIM, CUDA, 1.0),
        Goal(Kind.CHAIN, CUDA, 3.0),
        Goal(Kind.CHAIN, CUDA_COMPILE, 1.0),
    ],
}
