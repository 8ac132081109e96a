"""Custom operators that are wrong on the device, and a way to make any operator so."""

import inspect

import torch
from harness import DEVICE
from torch.utils._python_dispatch import TorchDispatchMode


def next_line():
    """The location of the caller's next line."""
    caller = inspect.currentframe().f_back
    return f"{caller.f_code.co_filename}:{caller.f_lineno + 1}"


@torch.library.custom_op("planted::one_element", mutates_args=())
def one_element(x: torch.Tensor) -> torch.Tensor:
    result = 2 * x
    if x.is_ext:
        result[1, 2] += 0.25
    return result


@torch.library.custom_op("planted::ignores_strides", mutates_args=())
def ignores_strides(x: torch.Tensor) -> torch.Tensor:
    return 2 * (x.as_strided(x.shape, (x.shape[1], 1)) if x.is_ext else x)


@torch.library.custom_op("planted::drops_nan", mutates_args=())
def drops_nan(x: torch.Tensor) -> torch.Tensor:
    return torch.where(x > 0, x, 0) if x.is_ext else x.relu()


@torch.library.custom_op("planted::writes_input", mutates_args=())
def writes_input(x: torch.Tensor) -> torch.Tensor:
    result = 2 * x
    if x.is_ext:
        x[0, 1] = 7
    return result


@torch.library.custom_op("planted::doubling_backward", mutates_args=())
def doubling_backward(gradient: torch.Tensor) -> torch.Tensor:
    return gradient * (2.01 if gradient.is_ext else 2)


@torch.library.custom_op("planted::wrong_gradient", mutates_args=())
def wrong_gradient(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


LINE_IN_BACKWARD = next_line()
wrong_gradient.register_autograd(lambda _, gradient: doubling_backward(gradient))
for _doubling in (one_element, ignores_strides, drops_nan, writes_input):
    _doubling.register_autograd(lambda _, gradient: 2 * gradient)

_library = torch.library.Library("planted", "FRAGMENT")
_library.define("only_on_device(Tensor x) -> Tensor")
_library.impl("only_on_device", lambda x: x + 1, "PrivateUse1")
for _name in ("only_on_cpu", "also_only_on_cpu"):
    _library.impl(_library.define(f"{_name}(Tensor x) -> Tensor"), torch.neg, "CPU")
_library.define("scaled(Tensor x, float factor, str note) -> Tensor")
_library.impl("scaled", lambda x, factor, note: x * factor, "CPU")
_library.impl("scaled", lambda x, factor, note: x * factor * 1.5, "PrivateUse1")


class Kernels(TorchDispatchMode):
    """Entered before a check, it stands in for kernels of the device; the replay never sees it."""

    def __init__(self, kernels, device=DEVICE):
        super().__init__()
        self.kernels, self.device = kernels, device

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # It takes seconds to import.

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        first = args[0] if args else None
        is_ours = torch.is_tensor(first) and first.device.type == self.device
        return (self.kernels.get(func, func) if is_ours else func)(*args, **kwargs or {})
