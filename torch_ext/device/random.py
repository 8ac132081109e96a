"""The devices' default random number generators."""

from collections.abc import Iterable

import torch

from torch_ext import _C
from torch_ext.device.devices import DeviceLike, device_count, index_of


def _generator(device: DeviceLike = None) -> torch.Generator:
    return _C.default_generator(index_of(device))


def manual_seed(seed: int) -> None:
    _generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """`torch.manual_seed` calls this, also in CPU programs, so it starts no device."""
    _C.seed_all_generators(int(seed) % 2**64)


def seed() -> None:
    _generator().seed()


def seed_all() -> None:
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    return _generator().initial_seed()


def get_rng_state(device: DeviceLike = "ext") -> torch.Tensor:
    return _generator(device).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = "ext") -> None:
    _generator(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
