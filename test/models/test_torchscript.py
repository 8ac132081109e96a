"""Scripted, traced and frozen models, saved on one device and loaded on another."""

import io

import pytest
import torch
from harness import DEVICE, Match, assert_same_tensor, assert_same_values, cases
from inputs import sample
from processes import output_of
from small_models import KINDS, build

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


@cases("convert", {name: CONVERSIONS[name] for name in ("script", "trace")})
def test_a_loaded_module_moves_to_the_device(convert):
    model = exported(Model(), convert, saved_on="cpu", map_location=None).to(DEVICE)
    assert_runs_like(model, Model(), DEVICE)


@cases("convert", CONVERSIONS)
@cases("kind", KINDS)
def test_a_network_stays_right_after_the_profiling_runs(kind, convert):
    reference = build(kind, "cpu").eval()
    with torch.no_grad():
        model = convert(build(kind, DEVICE).eval(), kind.batch(0)[0].to(DEVICE))
        for step, size in enumerate([4, 4, 4, 3]):
            inputs, _ = kind.batch(step, size)
            assert_same_values(model(inputs.to(DEVICE)), reference(inputs), Match.CLOSE)


@pytest.mark.training
@cases("kind", KINDS)
def test_a_scripted_network_has_cpus_gradients(kind):
    model, reference = torch.jit.script(build(kind, DEVICE)), build(kind, "cpu")
    for step in range(3):
        inputs, _ = kind.batch(step)
        model(inputs.to(DEVICE)).sin().mean().backward()
        reference(inputs).sin().mean().backward()
    for actual, expected in zip(model.parameters(), reference.parameters(), strict=True):
        assert_same_values(actual.grad, expected.grad, Match.CLOSE)


def test_a_traced_convolution_reads_its_input():
    convolution = torch.nn.Conv2d(1, 1, 3).to(DEVICE)
    x = torch.ones(1, 1, 3, 3, device=DEVICE)
    assert_same_values(torch.jit.trace(convolution, x)(x * 5), convolution(x * 5))


def chain(x):
    return (torch.minimum(-x, x * x).tanh() + x.exp()).amin()


@cases("convert", {name: CONVERSIONS[name] for name in ("script", "trace")})
def test_scripted_code_fuses(convert):
    x = sample((50,))
    function = convert(chain, x.to(DEVICE))
    for _ in range(3):
        on_device = x.to(DEVICE)
        torch.ext.reset_stats()
        result = function(on_device)
        assert torch.ext.stats()["kernel_launches"] == 1
        assert_same_values(result, chain(x), Match.CLOSE)


class Labelled(Model):
    """Its string is also the name of its tensors' device."""

    def __init__(self):
        super().__init__()
        self.label = f"{DEVICE}:0"
        self.place = torch.device(DEVICE, 0)


@pytest.mark.slow
def test_a_file_from_the_device_loads_on_plain_pytorch(tmp_path):
    x = sample((5, 7))
    for name, convert in CONVERSIONS.items():
        convert(Labelled().to(DEVICE), x.to(DEVICE)).save(tmp_path / f"{name}.pt")
    with open(tmp_path / "stream.pt", "wb") as file:
        torch.jit.save(torch.jit.script(Model().to(DEVICE)), file)
    torch.save((x, Model()(x)), tmp_path / "expected")
    code = f"""
        folder = pathlib.Path({str(tmp_path)!r})
        x, expected = torch.load(folder / "expected")
        for file in sorted(folder.glob("*.pt")):
            torch.testing.assert_close(torch.jit.load(file, map_location="cpu")(x), expected)
            print(file.stem)
    """
    loaded = output_of(code, imports="import pathlib, torch\n")
    assert loaded.split() == ["freeze", "script", "stream", "trace"]
    model = torch.jit.load(tmp_path / "script.pt")
    assert (model.label, model.place) == (f"{DEVICE}:0", torch.device(DEVICE, 0))
    assert model.weight.is_ext
