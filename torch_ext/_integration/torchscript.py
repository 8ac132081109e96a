"""Makes TorchScript files that were saved from the device loadable without it.

The loader parses each tensor's device before it applies `map_location`, and plain PyTorch refuses
the name "ext". So the files get "privateuseone", which every PyTorch knows and ours reads as "ext".
"""

import functools
import io
import pickle
import pickletools
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from torch_ext import _C

_OUR_DEVICE = re.compile(r"ext(:\d+)?")
_MENTION = re.compile(pickle.BINUNICODE + rb"[\x03-\x06]\0\0\0ext")
_TENSOR_PICKLES = re.compile(r"[^/]+/(data|constants|traced_inputs)\.pkl")
_PUT, _GET = ("BINPUT", "LONG_BINPUT"), ("BINGET", "LONG_BINGET")


def _pickled(text: str) -> bytes:
    return pickle.BINUNICODE + len(text).to_bytes(4, "little") + text.encode()


def _with_portable_devices(data: bytes) -> bytes:
    """Renames storages' locations and `torch.device`s, but not a model's own strings."""
    operations = list(pickletools.genops(data))
    ends = [position for _, _, position in operations[1:]] + [len(data)]
    # Each step is an operation's name and argument, with references resolved, and its bytes.
    steps: list[tuple[str, Any, bytes]] = []
    memo: dict[Any, tuple[str, Any]] = {}
    for (operation, argument, start), end in zip(operations, ends, strict=True):
        if operation.name in _PUT:
            name, value, code = steps.pop()
            memo[argument] = name, value
            steps.append((name, value, code + data[start:end]))
        else:
            name, value = memo[argument] if operation.name in _GET else (operation.name, argument)
            steps.append((name, value, data[start:end]))

    codes = [code for _, _, code in steps]
    for index, (name, value, _) in enumerate(steps):
        if name == "BINUNICODE" and _OUR_DEVICE.fullmatch(value):
            # A location is followed by its storage's size, and the tuple's end.
            is_location = index + 3 < len(steps) and steps[index + 3][0] == "BINPERSID"
            is_device = is_location or steps[index - 1][:2] == ("GLOBAL", "torch device")
            # Spelt out each time, since one memo entry may serve both purposes.
            codes[index] = _pickled(value.replace("ext", "privateuseone") if is_device else value)
    return b"".join(codes)


def _portable(file: Path | io.BytesIO) -> bytes | None:
    """None if the archive needs no change."""
    with zipfile.ZipFile(file) as archive:
        pickles = {
            name: archive.read(name)
            for name in filter(_TENSOR_PICKLES.fullmatch, archive.namelist())
        }
        changed = {
            name: portable
            for name, data in pickles.items()
            if _MENTION.search(data) and (portable := _with_portable_devices(data)) != data
        }
        if not changed:
            return None
        result = io.BytesIO()
        with zipfile.ZipFile(result, "w") as copy:
            for entry in archive.infolist():
                copy.writestr(entry, changed.get(entry.filename) or archive.read(entry))
    return result.getvalue()


def _wrap_saving(owner: Any) -> None:
    save, save_to_buffer = owner.save, owner.save_to_buffer

    @functools.wraps(save)
    def save_portably(self: Any, filename: str, *args: Any, **kwargs: Any) -> None:
        save(self, filename, *args, **kwargs)
        path = Path(filename)
        if _C.is_target_chosen() and path.is_file() and (portable := _portable(path)):
            path.write_bytes(portable)

    @functools.wraps(save_to_buffer)
    def save_to_buffer_portably(self: Any, *args: Any, **kwargs: Any) -> bytes:
        saved: bytes = save_to_buffer(self, *args, **kwargs)
        return (_C.is_target_chosen() and _portable(io.BytesIO(saved))) or saved

    owner.save, owner.save_to_buffer = save_portably, save_to_buffer_portably


def apply() -> None:
    _wrap_saving(torch._C.ScriptModule)
    _wrap_saving(torch._C.ScriptFunction)
