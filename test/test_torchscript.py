"""Scripted, traced and frozen models, saved on one device and loaded on another."""

import io

import pytest
import torch
from harness import DEVICE, Match, assert_same_tensor, cases, fallback
from inputs import sample

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(sample((7,), seed=1))
        self.register_buffer("floor", sample((7, 5), seed=2).T)

    def forward(self, x):
        hidden = torch.max(torch.negative(x) * self.weight, self.floor).tanh()
        least, index = torch.min(x, dim=1, keepdim=True)
        return hidden - least, index, hidden.min(), torch.isfinite(x.log())


class Ramp(torch.nn.Module):
    def forward(self, x):
        return (x + torch.linspace(-1, 1, x.size(1), device=x.device),)


CONVERSIONS = {
    "script": lambda model, x: torch.jit.script(model),
    "trace": torch.jit.trace,
    "freeze": lambda model, x: torch.jit.freeze(torch.jit.script(model.eval())),
}


def exported(model, convert, saved_on, map_location):
    file = io.BytesIO()
    # TorchScript itself checks traces with aten::all, and pools constants with aten::equal.
    with fallback("allow"):
        torch.jit.save(convert(model.to(saved_on), sample((5, 7)).to(saved_on)), file)
        file.seek(0)
        return torch.jit.load(file, map_location)


def assert_runs_like(model, reference, device):
    x = sample((5, 7))
    # TorchScript profiles the first calls, and only then runs its optimized graph.
    for _ in range(3):
        for result, expected in zip(model(x.to(device)), reference(x), strict=True):
            assert result.device.type == device
            assert_same_tensor(result, expected, Match.CLOSE)


@cases("convert", CONVERSIONS)
def test_saved_on_cpu_and_loaded_on_the_device(convert):
    model = exported(Model(), convert, saved_on="cpu", map_location=DEVICE)
    with torch.no_grad():
        assert_runs_like(model, Model(), DEVICE)


@cases("location, device", [(None, DEVICE), ("cpu", "cpu")])
@cases("convert", CONVERSIONS)
def test_saved_on_the_device(convert, location, device):
    model = exported(Model(), convert, saved_on=DEVICE, map_location=location)
    with torch.no_grad():
        assert_runs_like(model, Model(), device)


def test_factory_follows_the_device_of_the_input():
    model = exported(Ramp(), CONVERSIONS["script"], saved_on="cpu", map_location=DEVICE)
    assert_runs_like(model, Ramp(), DEVICE)


def test_script_names_the_device():
    unit = torch.jit.CompilationUnit(
        f"def ramp(size: int):\n  return -torch.arange(size, device=torch.device('{DEVICE}'))\n"
    )
    assert unit.ramp(5).device.type == DEVICE
    assert_same_tensor(unit.ramp(5), -torch.arange(5))
