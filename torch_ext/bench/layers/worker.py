"""The process of one peer of `bench layers`."""

from typing import Any

import torch

from torch_ext.bench.harness.memory import peak_growth
from torch_ext.bench.harness.worker import serve
from torch_ext.bench.layers.cases import BUILDERS, COLD_BYTES
from torch_ext.bench.models.worker import ModelWorker


class LayerWorker(ModelWorker):
    builders = BUILDERS

    def prepare(self, expression: str, size: int, compiled: bool, checked: bool) -> dict[str, Any]:
        # All peers prepare at once, and LAPACK's threads crawl where they must share cores.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            prepared = super().prepare(expression, size, compiled, checked)
        finally:
            torch.set_num_threads(threads)
        return prepared | {"bytes_moved": COLD_BYTES}

    def peak_bytes(self, expression: str) -> int:
        return peak_growth(self.build(expression, self.device), [], self.device)


if __name__ == "__main__":
    serve(LayerWorker())
