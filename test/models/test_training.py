"""Whole training runs: the loss curve, memory, checkpoints and mixed precision."""

import gc
import io

import pytest
import torch
from harness import DEVICE, assert_same_values, cases
from small_models import KINDS, Transformer, build, loss_of, train_step
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.training


def train(model, optimizer, steps):
    return [train_step(model, optimizer, *model.batch(step)) for step in steps]


@cases("kind", KINDS)
def test_fifty_steps_follow_cpus_loss_curve_in_flat_memory(kind):
    reference = build(kind, "cpu")
    expected = train(reference, reference.optimizer(), range(50))
    model = build(kind, DEVICE)
    optimizer = model.optimizer()
    gc.collect()  # of earlier tests' tensors
    losses, memory = [], []
    for step in range(50):
        torch.ext.reset_peak_memory_stats()
        losses += train(model, optimizer, [step])
        memory.append((torch.ext.memory_allocated(), torch.ext.max_memory_allocated()))
    assert sum(expected[-10:]) < sum(expected[:10]) / 4
    assert losses == pytest.approx(expected, rel=1e-3, abs=1e-6)
    assert set(memory[2:]) == {memory[2]}


@cases("kind", KINDS)
def test_training_resumes_bit_for_bit(kind):
    model = build(kind, DEVICE, dropout=0.25)
    optimizer = model.optimizer()
    train(model, optimizer, range(2))
    file = io.BytesIO()
    torch.save([model.state_dict(), optimizer.state_dict(), torch.ext.get_rng_state()], file)
    expected = train(model, optimizer, range(2, 5))

    resumed = kind(dropout=0.25).to(DEVICE)
    optimizer = resumed.optimizer()
    weights, moments, random_state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    resumed.load_state_dict(weights)
    optimizer.load_state_dict(moments)
    torch.ext.set_rng_state(random_state)
    assert train(resumed, optimizer, range(2, 5)) == expected
    for name, tensor in resumed.state_dict().items():
        assert_same_values(tensor, model.state_dict()[name])


@cases("reentrant", [False, True])
def test_activation_checkpointing_replays_the_dropout(reentrant):
    def gradients(run):
        layer = build(Transformer, DEVICE, dropout=0.25).encoder
        x = torch.randn(4, 5, 8).to(DEVICE).requires_grad_()
        run(layer, x).sin().sum().backward()
        return [x.grad, *(parameter.grad for parameter in layer.parameters())]

    recomputed = gradients(lambda layer, x: checkpoint(layer, x, use_reentrant=reentrant))
    for actual, expected in zip(recomputed, gradients(lambda layer, x: layer(x)), strict=True):
        assert_same_values(actual, expected)


@cases("dtype", [torch.float16, torch.bfloat16])
@cases("kind", KINDS)
def test_mixed_precision_stays_near_the_float_curve(kind, dtype):
    reference = build(kind, "cpu")
    expected = train(reference, reference.optimizer(), range(4))
    model = build(kind, DEVICE)
    optimizer = model.optimizer()
    scaler = torch.amp.GradScaler(DEVICE, init_scale=256)
    dtypes, losses = set(), []
    model.register_forward_hook(lambda module, inputs, logits: dtypes.add(logits.dtype))
    for step in range(4):
        optimizer.zero_grad()
        with torch.autocast(DEVICE, dtype):
            loss = loss_of(model, *model.batch(step))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 100)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert dtypes == {dtype}
    assert losses == pytest.approx(expected, rel=8 * torch.finfo(dtype).eps)
