"""Lightning's Trainer and Fabric, from both of their distributions."""

import importlib
import pickle

import pytest
import torch
from harness import DEVICE, cases

pytestmark = [
    pytest.mark.network,
    pytest.mark.training,
    pytest.mark.filterwarnings("ignore:::lightning", "ignore:::pytorch_lightning"),
]

BATCHES = torch.linspace(-1, 1, 48).view(3, 4, 4)
QUIET = {"barebones": True, "max_epochs": 1}


def layer():
    torch.manual_seed(0)
    return torch.nn.Linear(4, 4)


def with_trainer(package, **options):
    lightning, outputs = importlib.import_module(package), []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = layer()

        def training_step(self, batch):
            outputs.append(self.layer(batch))
            return outputs[-1].square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    lightning.Trainer(**QUIET, **options).fit(Model(), BATCHES)
    return torch.stack(outputs).detach()


def with_fabric(package, **options):
    fabric, model, outputs = importlib.import_module(package).Fabric(**options), layer(), []
    model.register_forward_hook(lambda layer, inputs, output: outputs.append(output))
    model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), 0.1))
    for batch in BATCHES:
        optimizer.zero_grad()
        fabric.backward(model(fabric.to_device(batch)).square().mean())
        optimizer.step()
    return torch.stack(outputs).detach()


@cases(
    "train, package",
    {
        "lightning.pytorch": (with_trainer, "lightning.pytorch"),
        "pytorch_lightning": (with_trainer, "pytorch_lightning"),
        "lightning.fabric": (with_fabric, "lightning.fabric"),
        "lightning_fabric": (with_fabric, "lightning_fabric"),
    },
)
def test_training_gives_cpus_outputs(train, package):
    for precision, choices in {"32-true": (DEVICE, "auto"), "bf16-mixed": (DEVICE,)}.items():
        expected = train(package, accelerator="cpu", precision=precision)
        assert expected.is_cpu
        for accelerator in choices:
            actual = train(package, accelerator=accelerator, precision=precision, devices=1)
            assert actual.is_ext
            torch.testing.assert_close(actual.cpu(), expected)


@pytest.mark.skipif(torch.cuda.is_available(), reason="Lightning's own choice is then torch.cuda")
def test_auto_leaves_the_cpu_to_a_script_that_needs_it():
    import lightning

    too_many = torch.ext.device_count() + 1
    on_cpu = lightning.pytorch.strategies.SingleDeviceStrategy("cpu")
    for options in ({"devices": too_many}, {"strategy": on_cpu}):
        assert lightning.Trainer(**QUIET, **options).strategy.root_device.type == "cpu"
    with pytest.raises(ValueError, match=f"devices={too_many} must be"):
        lightning.Trainer(accelerator=DEVICE, devices=too_many)


def test_the_accelerator_can_be_sent_to_a_spawned_process():
    import lightning

    accelerator = lightning.Fabric(accelerator=DEVICE, devices="0,").accelerator
    assert type(pickle.loads(pickle.dumps(accelerator))) is type(accelerator)


def test_isolate_rng_covers_the_device():
    from lightning.pytorch.utilities.seed import isolate_rng

    torch.ext.init()
    with isolate_rng():
        inside = torch.rand(3, device=DEVICE)
    assert torch.rand(3, device=DEVICE).equal(inside)
