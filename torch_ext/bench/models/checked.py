"""How long models take under torch_ext.check(), beside their time on CPU."""

import statistics
import time
from collections.abc import Callable

import torch

from torch_ext._table import table
from torch_ext.bench.harness.tables import cpu_name
from torch_ext.bench.harness.text import format_seconds
from torch_ext.bench.models.networks import Workload, cnn, transformer
from torch_ext.testing import check

# The most that a checked run may take, in CPU runs.
GOAL = 5
NETWORKS: dict[str, Callable[[], Workload]] = {"cnn": cnn, "transformer": transformer}


def _seconds(step: Callable[[], torch.Tensor]) -> float:
    start = time.perf_counter()
    step().cpu()
    return time.perf_counter() - start


def main(rounds: int) -> int:
    """Fails on a mismatch, but not if the goal is missed."""
    rows = []
    ok = True
    for name, make in NETWORKS.items():
        for task in (Workload.inference, Workload.training):
            torch.manual_seed(0)
            on_cpu, on_device = task(make()), task(make().to("ext"))
            samples = []
            for _ in range(1 + rounds):
                plain = _seconds(on_cpu), _seconds(on_device)
                with check() as report:
                    samples.append((*plain, _seconds(on_device)))
                ok &= report.ok
            cpu, ext, checked = map(statistics.median, zip(*samples[1:], strict=True))
            ratio = f"{checked / cpu:.1f}x{'' if checked <= GOAL * cpu else ', missed'}"
            times = map(format_seconds, (cpu, ext, checked))
            rows.append([f"{name} {task.__name__}", f"{report.checked}", *times, ratio])

    print(f"- CPU: {cpu_name()}, {torch.get_num_threads()} threads; PyTorch {torch.__version__}")
    print(f"- float32; medians of {rounds} interleaved rounds; the goal is at most {GOAL}x\n")
    print(table(["work", "operators", "cpu", "ext", "checked", "checked over cpu"], rows))
    if not ok:
        print("\nFAILED: the check found a mismatch.")
    return int(not ok)
