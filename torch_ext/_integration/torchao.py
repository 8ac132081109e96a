"""torchao asks torch.cuda whether it may pack int4 weights, wherever they are."""

import functools
from typing import Any
from unittest import mock

import torch

from torch_ext._integration.imports import when_imported

_MODULE = "torchao.quantization.quantize_.workflows.int4.int4_tile_packed_to_4d_tensor"
_CAPABILITY_FOR_INT4 = 8, 0


def _pack_on_the_device(module: Any) -> None:
    packed = module.Int4TilePackedTo4dTensor
    pack = packed.from_hp.__func__

    @functools.wraps(pack)
    def pack_anywhere(cls: type, hp_tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if hp_tensor.device.type != "ext":
            return pack(cls, hp_tensor, *args, **kwargs)
        with mock.patch("torch.cuda.get_device_capability", return_value=_CAPABILITY_FOR_INT4):
            return pack(cls, hp_tensor, *args, **kwargs)

    packed.from_hp = classmethod(pack_anywhere)


def apply() -> None:
    when_imported(_MODULE, ((0, 14), (1, 0)), _pack_on_the_device)
