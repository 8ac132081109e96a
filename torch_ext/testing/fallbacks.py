"""Counts the operators that a device hands to the CPU."""

import collections

import torch

from torch_ext.testing.operators import Operator

_DEFAULT_KERNELS = (
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
    "CompositeImplicitAutograd",
    "BackendSelect",
)


class FallbackCounter:
    """Asks the device's `stats()`. Without that, what ran with no kernel has fallen back."""

    def __init__(self, device_type: str, counts: collections.Counter[str]) -> None:
        self._counts = counts
        self._kernels = (torch._C._dispatch_key_for_device(device_type), *_DEFAULT_KERNELS)
        self._stats = getattr(getattr(torch, device_type, None), "stats", None)
        self._seen: dict[str, int] = self._stats()["fallbacks"] if self._stats else {}
        self._has_kernel: dict[str, bool] = {}

    def note_call(self, operator: Operator) -> None:
        if self._stats is None:
            if operator.name not in self._has_kernel:
                self._has_kernel[operator.name] = any(map(operator.has_kernel, self._kernels))
            if not self._has_kernel[operator.name]:
                self._counts[operator.name.partition(".")[0]] += 1
            return
        now = self._stats()["fallbacks"]
        if now != self._seen:
            was_reset = any(now.get(name, 0) < count for name, count in self._seen.items())
            self._counts += collections.Counter(now) - collections.Counter(
                {} if was_reset else self._seen
            )
            self._seen = now
