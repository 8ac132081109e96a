"""What a trace holds. docs/simulator.md says how each figure is found, and what it cannot see."""

import dataclasses
from typing import Any, Self

SECTOR_BYTES = 32
_ALLOCATING = ("cuMemAlloc_v2", "cuMemFree_v2", "cuMemHostAlloc", "cuMemFreeHost")


@dataclasses.dataclass(frozen=True)
class Launch:
    name: str
    blocks: int
    threads: int
    steps: int  # the most backward branches that one thread took
    load_sectors: int
    store_sectors: int  # with those of atomics
    asked_bytes: int  # by the threads, of global memory
    stop: str  # why a block did not run to its end, in which case the counts are too low

    @property
    def moved_bytes(self) -> int:
        return (self.load_sectors + self.store_sectors) * SECTOR_BYTES


@dataclasses.dataclass(frozen=True)
class LibraryCall:
    name: str
    dtypes: list[str]  # of the input, which may be "tf32", and of the output if it has its own
    sizes: list[int]  # the batch, then cuBLAS's m, n and k, a matrix's two, or a signal's
    bytes: int


@dataclasses.dataclass(frozen=True)
class Trace:
    launches: list[Launch]  # of our own kernels
    library_calls: list[LibraryCall]
    driver_calls: dict[str, int]  # by entry point, with the wait that ends the trace
    input_bytes: int  # all that was allocated before the program ran
    result_bytes: int
    scratch_bytes: int  # the peak, beyond what was allocated before or is afterwards

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        launches = [Launch(**each) for each in fields["launches"]]
        calls = [LibraryCall(**each) for each in fields["library_calls"]]
        return dataclasses.replace(cls(**fields), launches=launches, library_calls=calls)

    @property
    def busiest(self) -> Launch | None:
        return max(self.launches, key=lambda launch: launch.moved_bytes, default=None)

    @property
    def threads(self) -> int:
        """Of the launch that moves most."""
        return self.busiest.threads if self.busiest else 0

    @property
    def steps(self) -> int:
        return max((launch.steps for launch in self.launches), default=0)

    @property
    def is_complete(self) -> bool:
        return not any(launch.stop for launch in self.launches)

    @property
    def reads_back(self) -> bool:
        """In the dry mode, the program may then have gone by values that were never computed."""
        return "cuMemcpyDtoHAsync_v2" in self.driver_calls

    @property
    def moved_bytes(self) -> int:
        ours = sum(launch.moved_bytes for launch in self.launches)
        return ours + sum(call.bytes for call in self.library_calls)

    @property
    def least_bytes(self) -> int:
        """For a program that reads all of its inputs."""
        return self.input_bytes + self.result_bytes

    @property
    def driver_allocations(self) -> int:
        """And releases."""
        return sum(self.driver_calls.get(name, 0) for name in _ALLOCATING)


@dataclasses.dataclass(frozen=True)
class Compilation:
    """Of one kernel by the real NVRTC, with ptxas, for an H100."""

    name: str
    seconds: float
    registers: int
    spilled_bytes: int


@dataclasses.dataclass(frozen=True)
class ColdStart:
    seconds: float  # of the program's first run with an empty cache, without its kernels' own
    compilations: list[Compilation]  # timed afterwards, one at a time
