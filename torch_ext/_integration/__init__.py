"""Where PyTorch's Python has no hook for what the device needs: a module for each such place."""

from torch_ext._integration import (
    compile,
    distributed,
    dlpack,
    printing,
    profiler,
    shutdown,
    torch_cuda,
    torchscript,
)


def apply() -> None:
    for hook in (
        compile,
        distributed,
        dlpack,
        printing,
        profiler,
        shutdown,
        torch_cuda,
        torchscript,
    ):
        hook.apply()
