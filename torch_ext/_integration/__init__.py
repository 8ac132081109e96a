"""Where PyTorch or a library has no hook for what the device needs: a module for each place."""

from torch_ext._integration import (
    accelerate,
    array_interface,
    backward,
    compile,
    distributed,
    dlpack,
    flex_attention,
    kernels,
    lightning,
    opcheck,
    peft,
    printing,
    processes,
    profiler,
    safetensors,
    shutdown,
    torch_cuda,
    torchao,
    torchscript,
    torchvision,
    transformers,
)


def apply() -> None:
    for hook in (
        accelerate,
        array_interface,
        backward,
        compile,
        distributed,
        dlpack,
        flex_attention,
        kernels,
        lightning,
        opcheck,
        peft,
        printing,
        processes,
        profiler,
        safetensors,
        shutdown,
        torch_cuda,
        torchao,
        torchscript,
        torchvision,
        transformers,
    ):
        hook.apply()
