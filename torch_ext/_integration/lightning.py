"""Lightning's Trainer and Fabric have a registry of accelerators, and lists of names beside it."""

import functools
import importlib
from typing import Any

import torch

from torch_ext import device as ext
from torch_ext._integration.imports import replace_everywhere, when_imported

_VERSIONS = (2, 6), (3, 0)
# Each comes in two distributions.
_FABRICS = ("lightning.fabric", "lightning_fabric")
_TRAINERS = ("lightning.pytorch", "pytorch_lightning")


def _indices(devices: int | str | list[int]) -> list[int]:
    """As for GPUs: a count, -1 for all, or indices in a list or between commas."""
    if isinstance(devices, str):
        parts = [int(part) for part in devices.split(",") if part.strip()]
        return _indices(parts if "," in devices else parts[0])
    if isinstance(devices, int):
        return list(range(ext.device_count() if devices == -1 else devices))
    return list(devices)


def _can_give(devices: int | str | list[int]) -> bool:
    indices = _indices(devices)
    return 0 < len(indices) == len(set(indices) & set(range(ext.device_count())))


class _Accelerator:
    """What each of Lightning's base classes asks for."""

    package: str

    def __reduce__(self) -> Any:
        return _accelerator_for, (self.package,)

    @staticmethod
    def name() -> str:
        return "ext"

    is_available = staticmethod(ext.is_available)
    auto_device_count = staticmethod(ext.device_count)

    @staticmethod
    def parse_devices(devices: int | str | list[int]) -> list[int]:
        if not _can_give(devices):
            raise ValueError(
                f"devices={devices!r} must be a count or a list of different indices, and the "
                f'"ext" accelerator has {ext.device_count()} device(s).'
            )
        return _indices(devices)

    @staticmethod
    def get_parallel_devices(devices: list[int]) -> list[torch.device]:
        return [torch.device("ext", index) for index in devices]

    def setup_device(self, device: torch.device) -> None:
        ext.set_device(device)

    def get_device_stats(self, device: torch.device) -> dict[str, Any]:
        return ext.memory_stats(device)

    def teardown(self) -> None:
        ext.empty_cache()


@functools.cache
def _accelerator_class(package: str) -> type:
    base = importlib.import_module(f"{package}.accelerators").Accelerator
    return type("ExtAccelerator", (_Accelerator, base), {"package": package})


def _accelerator_for(package: str) -> Any:
    return _accelerator_class(package)()


def _choose_the_device(module: Any, connector: Any, strategies: Any) -> None:
    read_flags = connector._check_config_and_set_final_flags
    choose_strategy = connector._choose_strategy

    # A script for the CPU may hold tensors that Lightning would not move, so "auto" stays there.
    def read_and_advise(self: Any, *args: Any, **kwargs: Any) -> None:
        read_flags(self, *args, **kwargs)
        if self._accelerator_flag == "auto":
            module.rank_zero_warn(
                'accelerator="auto" does not take the "ext" device. Pass accelerator="ext" to '
                "train there, or name another to silence this."
            )

    def choose_with_our_device(self: Any) -> Any:
        strategy = choose_strategy(self)
        if isinstance(self.accelerator, _Accelerator) and not isinstance(strategy, str):
            return strategies.SingleDeviceStrategy(device=self._parallel_devices[0])
        return strategy

    connector._check_config_and_set_final_flags = read_and_advise
    connector._choose_strategy = choose_with_our_device


def _autocast_on_the_device(module: Any, connector: Any, setting: str, plugin: str) -> None:
    """Mixed precision would be torch.cuda's, and so do nothing."""
    make_precision = connector._check_and_init_precision

    def make_ours(self: Any) -> Any:
        is_mixed = getattr(self, setting).endswith("-mixed") and getattr(self, plugin) is None
        if is_mixed and isinstance(self.accelerator, _Accelerator):
            return module.MixedPrecision(getattr(self, setting), "ext")
        return make_precision(self)

    connector._check_and_init_precision = make_ours


def _keep_ddp_from_cuda(ddp: Any, method: str) -> None:
    """Given device ids, which DDP does not need, Lightning opens a stream of torch.cuda."""
    device_ids = getattr(ddp, method)
    setattr(ddp, method, lambda self: None if self.root_device.type == "ext" else device_ids(self))


def _isolate_the_generator(seed: Any) -> None:
    collect, restore = seed._collect_rng_states, seed._set_rng_states

    def collect_with_ours(include_cuda: bool = True) -> Any:
        states = collect(include_cuda)
        if include_cuda and ext.is_initialized():
            states["torch.ext"] = ext.get_rng_state_all()
        return states

    def restore_with_ours(states: dict[str, Any]) -> None:
        restore(states)
        ext.set_rng_state_all(states.get("torch.ext", []))

    replace_everywhere(collect, collect_with_ours)
    replace_everywhere(restore, restore_with_ours)


def _adapt_fabric(fabric: Any) -> None:
    module = fabric.connector
    module.ACCELERATOR_REGISTRY.register("ext", _accelerator_class(fabric.__name__))
    _choose_the_device(module, module._Connector, fabric.strategies)
    _autocast_on_the_device(module, module._Connector, "_precision_input", "_precision_instance")
    _keep_ddp_from_cuda(fabric.strategies.DDPStrategy, "_determine_ddp_device_ids")
    _isolate_the_generator(fabric.utilities.seed)


def _adapt_trainer(pytorch: Any) -> None:
    module = pytorch.trainer.connectors.accelerator_connector
    connector = module._AcceleratorConnector
    module.AcceleratorRegistry.register("ext", _accelerator_class(pytorch.__name__))
    _choose_the_device(module, connector, pytorch.strategies)
    _autocast_on_the_device(module, connector, "_precision_flag", "_precision_plugin_flag")
    _keep_ddp_from_cuda(pytorch.strategies.DDPStrategy, "determine_ddp_device_ids")


def apply() -> None:
    for package in _FABRICS:
        when_imported(package, _VERSIONS, _adapt_fabric)
    for package in _TRAINERS:
        when_imported(package, _VERSIONS, _adapt_trainer)
