"""Makes Gloo the device's backend. The library's collectives hand it the tensors."""

import functools

import torch.distributed as dist


def _keep_cpu_in_the_default_group() -> None:
    """With no backend named, a group serves the accelerator alone. Without us, that was the CPU."""
    configure = dist.BackendConfig.__init__

    @functools.wraps(configure)
    def configure_with_cpu(self: dist.BackendConfig, backend: dist.Backend) -> None:
        configure(self, backend)
        if backend == dist.Backend.UNDEFINED:
            for_cpu = dist.Backend(dist.get_default_backend_for_device("cpu"))
            self.device_backend_map = {"cpu": for_cpu} | self.device_backend_map

    dist.BackendConfig.__init__ = configure_with_cpu  # type: ignore[method-assign]


def apply() -> None:
    if dist.is_available():
        dist.Backend.default_device_backend_map["ext"] = dist.Backend.GLOO
        dist.Backend.backend_capability[dist.Backend.GLOO].append("ext")
        _keep_cpu_in_the_default_group()
