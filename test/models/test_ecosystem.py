"""The PyTorch that people use around a model."""

import copy
import io
import pickle

import pytest
import torch
from harness import DEVICE, Match, assert_same_values, cases, saved_and_loaded
from inputs import sample
from small_models import KINDS, Cnn, build
from torch.utils.data import DataLoader, TensorDataset

pytestmark = pytest.mark.training


def assert_same_model(model, reference, device=DEVICE):
    for name, tensor in model.state_dict().items():
        assert tensor.device.type == device
        assert_same_values(tensor, reference.state_dict()[name])


@cases("mmap", [False, True])
@cases(
    "saved_on, location, loaded_on",
    {
        "as_saved": (DEVICE, None, DEVICE),
        "to_cpu": (DEVICE, "cpu", "cpu"),
        "by_name": ("cpu", DEVICE, DEVICE),
        "by_device": ("cpu", torch.device(DEVICE, 0), DEVICE),
        "by_table": (DEVICE, {f"{DEVICE}:0": "cpu"}, "cpu"),
        "by_function": ("cpu", lambda storage, location: storage.ext(), DEVICE),
    },
)
def test_weights_load_where_they_are_mapped(saved_on, location, loaded_on, mmap, tmp_path):
    torch.save(build(Cnn, saved_on).state_dict(), tmp_path / "weights.pt")
    weights = torch.load(tmp_path / "weights.pt", location, weights_only=True, mmap=mmap)
    model = Cnn()
    model.load_state_dict(weights, assign=True)
    assert_same_model(model, build(Cnn, "cpu"), loaded_on)


@cases("source, destination", [("cpu", DEVICE), (DEVICE, "cpu")])
def test_moving_a_model_keeps_its_parameters(source, destination):
    """Tied weights and an optimizer that was made earlier both depend on that."""
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)).to(source)
    weight = model[1].weight = model[0].weight
    model(torch.ones(3, device=source)).sum().backward()
    first_gradient = weight.grad.to("cpu", copy=True)
    model.to(destination)
    assert model[0].weight is model[1].weight is weight
    model(torch.ones(3, device=destination)).sum().backward()
    assert weight.device.type == weight.grad.device.type == destination
    assert_same_values(weight.grad, 2 * first_gradient, Match.CLOSE)


@cases(
    "duplicate",
    {
        "save": lambda x: saved_and_loaded(x, weights_only=False),
        "pickle": lambda x: pickle.loads(pickle.dumps(x)),
        "copy": copy.deepcopy,
    },
)
def test_a_duplicate_of_a_model_has_its_own_weights(duplicate):
    model = build(Cnn, DEVICE)
    duplicated = duplicate(model)
    for parameter in model.parameters():
        parameter.detach().zero_()
    assert_same_model(duplicated, build(Cnn, "cpu"))
    assert all(parameter.requires_grad for parameter in duplicated.parameters())


@pytest.mark.filterwarnings("ignore:.*fork")
@cases("workers", {"in_process": 0, "forked": 1})
def test_a_data_loader_pins_its_batches(workers):
    data = sample((12, 5))
    torch.ones(1, device=DEVICE).item()  # The workers fork from a process that uses the device.
    batches = []
    for (batch,) in DataLoader(TensorDataset(data), 4, num_workers=workers, pin_memory=True):
        assert batch.is_pinned()
        batches.append(batch.to(DEVICE, non_blocking=True))
    assert_same_values(torch.cat(batches), data)


def test_the_accelerator_is_the_device():
    accelerator = torch.accelerator
    device = accelerator.current_accelerator(check_available=True)
    assert torch.get_device_module() is torch.ext
    assert accelerator.device_count() == torch.ext.device_count()
    dtypes = accelerator.get_device_capability()["supported_dtypes"]
    assert (torch.bfloat16 in dtypes, torch.qint8 in dtypes) == (True, False)
    with accelerator.device_index(0), torch.Stream() as stream:
        assert accelerator.current_stream() == stream
        ones = torch.ones(1 << 10, device=device)
    accelerator.synchronize()
    assert accelerator.memory_allocated() >= ones.nbytes
    assert_same_values(ones, torch.ones(1 << 10))


@cases("kind", KINDS)
def test_a_model_is_made_on_the_default_device(kind):
    inputs, _ = kind.batch(0)
    torch.set_default_device(DEVICE)
    try:
        model = kind()
        logits = model(torch.tensor(inputs.tolist()))
        assert repr(torch.ones(2)) == f"tensor([1., 1.], device='{DEVICE}:0')"
    finally:
        torch.set_default_device(None)
    assert logits.is_ext
    assert_same_values(logits, model.cpu()(inputs), Match.CLOSE)


def test_fork_rng_restores_the_generator():
    with torch.random.fork_rng(device_type=DEVICE):
        inside = torch.rand(5, device=DEVICE)
    assert_same_values(torch.rand(5, device=DEVICE), inside)


@cases(
    "exchange",
    {
        "capsule": lambda x: torch.from_dlpack(x.__dlpack__()),
        "protocol": torch.from_dlpack,
        "copy": lambda x: torch.from_dlpack(x, copy=True),
        "to_cpu": lambda x: torch.from_dlpack(x, device="cpu"),
    },
)
def test_dlpack_carries_a_pending_view(exchange):
    x = sample((4, 6))
    assert_same_values(exchange((-x.to(DEVICE))[1:, ::2]), (-x)[1:, ::2])


@cases("kind", KINDS)
def test_an_exported_model_takes_other_batch_sizes(kind):
    example, inputs = kind.batch(0)[0].to(DEVICE), kind.batch(1, size=7)[0]
    program = torch.export.export(
        build(kind, DEVICE).eval(), (example,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]
    )
    file = io.BytesIO()
    torch.export.save(program, file)
    for exported in (program, torch.export.load(io.BytesIO(file.getvalue()))):
        logits = exported.module()(inputs.to(DEVICE))
        assert logits.is_ext
        assert_same_values(logits, build(kind, "cpu").eval()(inputs), Match.CLOSE)


@cases("options", {"default": {}, "aot_eager": {"backend": "aot_eager"}})
@cases("kind", KINDS)
def test_a_compiled_model_has_cpus_gradients(kind, options):
    inputs, _ = kind.batch(0)
    model, reference = build(kind, DEVICE), build(kind, "cpu")
    torch.compile(model, fullgraph=True, **options)(inputs.to(DEVICE)).sin().sum().backward()
    reference(inputs).sin().sum().backward()
    for actual, expected in zip(model.parameters(), reference.parameters(), strict=True):
        assert_same_values(actual.grad, expected.grad, Match.CLOSE)


def test_compile_leaves_only_cpu_graphs_to_inductor(monkeypatch):
    graphs = []
    monkeypatch.setattr(
        "torch._inductor.compile_fx.compile_fx",
        lambda graph, *_, **__: graphs.append(graph) or graph,
    )
    ramp = torch.compile(lambda device: torch.arange(3, device=device) * 2)
    assert (ramp(DEVICE).tolist(), len(graphs)) == ([0, 2, 4], 0)
    assert (ramp("cpu").tolist(), len(graphs)) == ([0, 2, 4], 1)
