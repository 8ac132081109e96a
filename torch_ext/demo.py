"""`python -m torch_ext demo`: the native operators, checked against CPU and timed beside it."""

import io
import statistics
import time
from typing import Any

import torch

from torch_ext._table import table
from torch_ext.bench.harness.text import format_seconds, format_size
from torch_ext.bench.harness.timing import seconds_per_call
from torch_ext.bench.operators.cases import BASIC_CASES, Kind
from torch_ext.bench.operators.checks import matches, tensors_of
from torch_ext.bench.operators.expressions import bind, evaluate
from torch_ext.bench.operators.inputs import make_inputs
from torch_ext.testing.runs import torchscript_allowed

DEVICE = "ext"
ext = torch.get_device_module(DEVICE)

CHECKED_SIZE = 37 * 53
TIMED_CASES = [case for case in BASIC_CASES if case.kind != Kind.SINGLE or case.name == "neg"]
TIMED_SIZES = [1 << exponent for exponent in range(14, 25, 2)]
REPEATS = 5
# The timed size stops growing once one call of every timed case takes this long on the device.
PASS_SECONDS = 0.5


class Operators(torch.jit.ScriptModule):
    """A TorchScript model that holds the inputs as buffers, and returns every case's result."""

    def __init__(self, inputs: dict[str, torch.Tensor]) -> None:
        super().__init__()
        for name, tensor in inputs.items():
            self.register_buffer(name, tensor)
        body = [
            *(f"{name} = self.{name}" for name in inputs),
            "n, device = x.numel(), x.device",
            f"return {', '.join(case.expression for case in BASIC_CASES)}",
        ]
        self.define("\n    ".join(["def forward(self):", *body]) + "\n")


def saved_on_cpu_and_loaded_on_device(inputs: dict[str, torch.Tensor]) -> Any:
    file = io.BytesIO()
    with torchscript_allowed():
        torch.jit.save(Operators(inputs), file)
        file.seek(0)
        return torch.jit.load(file, map_location=DEVICE)


def is_correct(result: Any, expected: Any) -> bool:
    on_device = all(tensor.device.type == DEVICE for tensor in tensors_of(result))
    return on_device and matches(result, expected)


def describe_error(result: Any, expected: Any) -> str:
    if not is_correct(result, expected):
        return "WRONG"
    pairs = zip(tensors_of(result), tensors_of(expected), strict=True)
    return f"{max(float((a.cpu().double() - b.double()).abs().max()) for a, b in pairs):.2g}"


def check_operators() -> bool:
    """Prints each case's error, eagerly and in TorchScript, and says whether all are right."""
    on_cpu, on_device = make_inputs(CHECKED_SIZE, "cpu"), make_inputs(CHECKED_SIZE, DEVICE)
    model = saved_on_cpu_and_loaded_on_device(on_cpu)
    ext.reset_stats()
    scripted_results = model()
    model_stats = ext.stats()

    rows = []
    passed = not model_stats["fallbacks"]
    for case, scripted in zip(BASIC_CASES, scripted_results, strict=True):
        ext.reset_stats()
        eager = evaluate(case.expression, on_device)
        stats = ext.stats()
        expected = evaluate(case.expression, on_cpu)
        passed &= not stats["fallbacks"]
        passed &= is_correct(eager, expected) and is_correct(scripted, expected)
        errors = describe_error(eager, expected), describe_error(scripted, expected)
        rows.append(
            [case.name, str(stats["kernel_launches"]), str(len(stats["fallbacks"])), *errors]
        )

    print("Largest difference from CPU, eagerly and in a TorchScript model that was saved on CPU")
    print(f'and loaded with map_location="{DEVICE}". A number in a name counts its operators.\n')
    print(table(["case", "kernels", "fallbacks", "eager", "TorchScript"], rows))
    print(
        f"\nThe TorchScript model ran all of these in {model_stats['kernel_launches']} kernels, "
        f"with {len(model_stats['fallbacks'])} operators falling back to CPU."
    )
    return passed


def choose_timed_size() -> int:
    for size in TIMED_SIZES:
        inputs = make_inputs(size, DEVICE)
        start = time.perf_counter()
        for case in TIMED_CASES:
            seconds_per_call(*bind(case.expression, inputs), DEVICE, calls=1)
        if time.perf_counter() - start > PASS_SECONDS:
            break
    return size


def time_operators() -> None:
    size = choose_timed_size()
    inputs = {device: make_inputs(size, device) for device in ("cpu", DEVICE)}
    rows = []
    for case in TIMED_CASES:
        cpu, ours = (
            statistics.median(
                seconds_per_call(*bind(case.expression, inputs[device]), device, calls=1)
                for _ in range(REPEATS)
            )
            for device in inputs
        )
        rows.append([case.name, format_seconds(cpu), format_seconds(ours), f"{cpu / ours:.3g}x"])

    print(f"\n{format_size(size)} float32 elements on {ext.get_device_name()}, beside eager CPU.")
    print("Page faults slow CPU at large sizes: `make bench` also compares with a tuned malloc.\n")
    print(table(["case", "cpu", DEVICE, "speed-up"], rows))


def main() -> int:
    print(f"Target: {ext.target()} ({ext.get_device_name()}), PyTorch {torch.__version__}\n")
    passed = check_operators()
    time_operators()
    print("\nAll results match CPU." if passed else "\nFAILED: see WRONG and fallbacks above.")
    return int(not passed)
