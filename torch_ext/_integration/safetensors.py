"""safetensors has its list of devices compiled in, so tensors are read on the CPU and moved."""

from typing import Any, Self

import torch

from torch_ext._integration.imports import replace_everywhere, when_imported


def _is_ours(device: Any) -> bool:
    """To safetensors a bare index means torch.cuda's, which it keeps where that has a GPU."""
    if isinstance(device, int):
        return not torch.cuda.is_available()
    return str(device).partition(":")[0] == "ext"


class _ReadOnCpu:
    def __init__(self, source: Any, device: torch.device) -> None:
        self._source, self._device = source, device

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_source"), name)


class _Slice(_ReadOnCpu):
    def __getitem__(self, index: Any) -> Any:
        return self._source[index].to(self._device)


class _File(_ReadOnCpu):
    def __enter__(self) -> Self:
        self._source.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.__exit__(*exception)

    def get_tensor(self, name: str) -> Any:
        return self._source.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self._source.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self._source.get_slice(name), self._device)


def _accept_the_device(safetensors: Any) -> None:
    original = safetensors.safe_open

    class Opener(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original | _File)

    # A class, as programs use the name in annotations, and the original allows no subclass.
    class safe_open(metaclass=Opener):
        __module__, __qualname__, __doc__ = "safetensors", "safe_open", original.__doc__

        def __new__(cls, filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
            if framework in ("pt", "torch", "pytorch") and _is_ours(device):
                return _File(original(filename, framework, "cpu", **options), torch.device(device))
            return original(filename, framework, device, **options)

    replace_everywhere(original, safe_open)


def apply() -> None:
    when_imported("safetensors", ((0, 6), (1, 0)), _accept_the_device)
