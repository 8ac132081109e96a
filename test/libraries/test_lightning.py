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
    for precision in ("32-true", "bf16-mixed"):
        expected = train(package, accelerator="cpu", precision=precision)
        actual = train(package, accelerator=DEVICE, precision=precision, devices=1)
        assert expected.is_cpu
        assert actual.is_ext
        torch.testing.assert_close(actual.cpu(), expected)


@pytest.mark.skipif(torch.cuda.is_available(), reason="Lightning's own choice is then torch.cuda")
@cases("train", {"trainer": with_trainer, "fabric": with_fabric})
def test_the_default_keeps_the_cpu_and_says_so(train):
    with pytest.warns(UserWarning, match='Pass accelerator="ext"'):
        assert train("lightning").equal(train("lightning", accelerator="cpu"))


def test_more_devices_than_there_are():
    import lightning

    too_many = torch.ext.device_count() + 1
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
