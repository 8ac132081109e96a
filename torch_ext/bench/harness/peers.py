"""Who is measured."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    description: str
    # PyTorch's device, or another library that the worker knows.
    device: str
    tuned_malloc: bool = False
    compiled: bool = False
    # Measured in place of every case's own expression.
    fixed_expression: str | None = None

    @property
    def checked(self) -> bool:
        """Eager CPU is the reference, and needs no check."""
        return self.fixed_expression is None and (self.device != "cpu" or self.compiled)


EXT = Peer("ext", "this device", "ext", tuned_malloc=True)
CPU = Peer("cpu", "eager CPU, default malloc", "cpu")
CPU_TUNED = Peer("cpu-tuned", "eager CPU, tuned malloc", "cpu", tuned_malloc=True)
CPU_COMPILE = Peer(
    "compile", "torch.compile, tuned malloc", "cpu", tuned_malloc=True, compiled=True
)
CUDA = Peer("cuda", "eager torch.cuda", "cuda")
CUDA_COMPILE = Peer("compile", "torch.compile on torch.cuda", "cuda", compiled=True)
COPY = Peer("copy", "a plain copy on torch.cuda", "cuda", fixed_expression="out.copy_(x)")
CPU_COPY = Peer("copy", "a plain copy on CPU", "cpu", fixed_expression="out.copy_(x)")

PEERS_OF_TARGET = {
    "host": [CPU, CPU_TUNED, CPU_COMPILE, CPU_COPY],
    "cuda": [CUDA, CUDA_COMPILE, COPY],
}
