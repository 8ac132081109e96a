"""Scripts that run one operator on the inputs with which it went wrong."""

import io
import keyword
import tempfile
import weakref
from pathlib import Path
from typing import Any

import torch

from torch_ext.testing.difference import Tolerance
from torch_ext.testing.operators import Call
from torch_ext.testing.record import Mismatch

_SCRIPT = """\
# Runs one operator on the device and on CPU, and exits with 1 if they still differ.
# Found at {location}
import importlib
import os
import sys
from math import inf, nan
from pathlib import Path

import torch

{registration}import torch_ext
from torch_ext.testing.copies import Copier
{setup}
to_device = Copier({device!r})
saved = torch.load(Path(__file__).with_suffix(".pt"))
inputs = [tensor if stays_on_cpu else to_device(tensor) for tensor, stays_on_cpu in saved]

with {autocast}torch_ext.check({options}) as report:
    {operator}({arguments})
print(report)
sys.exit(0 if report.ok else 1)
"""
_WITHOUT_OUR_DEVICE = 'os.environ.setdefault("TORCH_EXT_REGISTER", "0")\n'


class InputStore:
    """Moves to disk as it grows, since a faulty operator in a long run leaves many inputs."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=64 << 20)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, content: Any) -> tuple[int, int]:
        buffer = io.BytesIO()
        torch.save(content, buffer)
        return self._file.seek(0, io.SEEK_END), self._file.write(buffer.getbuffer())

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


class Reproduction:
    """Holds text and saved bytes only, so that it keeps none of the program's tensors alive."""

    def __init__(
        self,
        call: Call,
        twins: dict[int, torch.Tensor],
        store: InputStore,
        device: torch.device,
        tolerance: Tolerance,
        autocast: torch.dtype | None,
        setup: list[str],
    ) -> None:
        on_cpu = {id(x.tensor): x.tensor.is_cpu for x in call.inputs()}
        self._store = store
        self._stored_at = store.add([(twin, on_cpu[key]) for key, twin in twins.items()])
        names = {key: f"inputs[{position}]" for position, key in enumerate(twins)}
        arguments = [
            *(_source(value, names) for value in call.args),
            *(f"{name}={_source(value, names)}" for name, value in call.kwargs.items()),
        ]
        bounds = {"rtol": tolerance.rtol, "atol": tolerance.atol}
        options = [f"{name}={bound!r}" for name, bound in bounds.items() if bound is not None]
        operator = "torch.ops"
        for part in str(call.operator.overload).split("."):
            is_reserved = keyword.iskeyword(part)
            operator = f"getattr({operator}, {part!r})" if is_reserved else f"{operator}.{part}"
        self._fields = {
            "setup": "".join(f"\n{line}" for line in [*setup, ""]) if setup else "",
            "registration": "" if device.type in ("ext", "cpu") else _WITHOUT_OUR_DEVICE,
            "device": str(device),
            "autocast": f"torch.autocast({device.type!r}, {autocast}), " if autocast else "",
            "options": ", ".join([repr(str(device)), *options]),
            "operator": operator,
            "arguments": ", ".join(arguments),
        }

    def __call__(self, mismatch: Mismatch, path: Path) -> None:
        if path.suffix == ".pt":
            raise ValueError(f"The script cannot be {path}, as that is the name of its inputs.")
        script = _SCRIPT.format(location=ascii(mismatch.location), **self._fields)
        path.write_text(script, encoding="utf-8")
        path.with_suffix(".pt").write_bytes(self._store.read(*self._stored_at))


def _source(value: Any, names: dict[int, str]) -> str:
    if isinstance(value, torch.Tensor):
        return names[id(value)]
    if isinstance(value, list | tuple):
        return f"[{', '.join(_source(item, names) for item in value)}]"
    if isinstance(value, torch.device):
        return f"torch.{value!r}"
    return f"complex({value.real!r}, {value.imag!r})" if isinstance(value, complex) else repr(value)
