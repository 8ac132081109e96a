"""Gives `torch.profiler` the device's times, which csrc/runtime/profiler.cpp measures."""

import functools
from typing import Any

from torch._C._profiler import ProfilerActivity, ProfilerState
from torch.autograd.profiler import profile


def apply() -> None:
    """Left alone, the profiler waits for a vendor's tracing library, and asks for no event."""
    configure = profile.__init__

    @functools.wraps(configure)
    def configure_for_events(self: profile, *args: Any, **kwargs: Any) -> None:
        configure(self, *args, **kwargs)
        if self.enabled and self.use_device == "ext":
            self.profiler_kind = ProfilerState.KINETO_PRIVATEUSE1_FALLBACK
            # A launch is an event on the CPU's timeline.
            self.kineto_activities.discard(ProfilerActivity.PrivateUse1)
            self.kineto_activities.add(ProfilerActivity.CPU)

    profile.__init__ = configure_for_events  # type: ignore[method-assign]
