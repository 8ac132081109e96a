"""One of the two processes of test_distributed.py. It prints what it has checked."""

import copy
import datetime
import sys

import torch
import torch.distributed as dist
from harness import DEVICE, Match, assert_same_values
from inputs import sample
from small_models import Transformer, build, train_step
from torch.distributed import _functional_collectives as functional
from torch.nn.parallel import DistributedDataParallel

RANK = int(sys.argv[1])
OTHER = 1 - RANK
COLLECTIVES = {}


def collective(function):
    """Each gets a pending, transposed tensor that differs by rank, and returns tensors."""
    COLLECTIVES[function.__name__] = function


def blanks(x, count=2):
    return [x.new_zeros(x.shape) for _ in range(count)]


@collective
def all_reduce(x):
    most = x.clone()
    dist.all_reduce(x[1:])
    dist.all_reduce(most, dist.ReduceOp.MAX)
    dist.all_reduce(x[:0])
    return x, most


@collective
def asynchronous(x):
    polled, forgotten = x * 2, x * 3
    (result,) = dist.all_reduce(x, async_op=True).get_future().wait()
    assert result is x
    work = dist.all_reduce(polled, async_op=True)
    while not work.is_completed():
        pass
    seen = polled.clone()
    dist.all_reduce(forgotten, async_op=True)
    dist.barrier()
    return x, seen, forgotten, *work.result()


@collective
def broadcast(x):
    parameter = torch.nn.Parameter(x)
    dist.broadcast(parameter, 1)
    return [parameter.detach()]


@collective
def reduce(x):
    dist.reduce(x, 0)
    return [x] if RANK == 0 else []


@collective
def all_gather(x):
    parts, whole = blanks(x), torch.cat(blanks(x))
    dist.all_gather(parts, x)
    dist.all_gather_into_tensor(whole, x)
    return *parts, whole


@collective
def gather_and_scatter(x):
    parts, (share,) = blanks(x), blanks(x, 1)
    dist.gather(x, parts if RANK == 0 else None, 0)
    dist.scatter(share, [x + 1, x + 2] if RANK == 1 else None, 1)
    return *parts, share


@collective
def reduce_scatter(x):
    from_list, from_tensor = blanks(x)
    dist.reduce_scatter(from_list, [x + 1, x + 2])
    dist.reduce_scatter_tensor(from_tensor, torch.cat([x, -x]))
    return from_list, from_tensor


@collective
def all_to_all(x):
    (result,) = blanks(x, 1)
    dist.all_to_all_single(result, x)
    return [result]


@collective
def send_and_receive(x):
    named, from_anyone = blanks(x)
    sent = [dist.isend(x, OTHER), dist.isend(-x, OTHER, tag=1)]
    dist.recv(named, OTHER)
    assert dist.recv(from_anyone, tag=1) == OTHER
    for work in sent:
        work.wait()
    return named, from_anyone


@collective
def objects(x):
    gathered = [None, None]
    dist.all_gather_object(gathered, x)
    return gathered


@collective
def subgroup(x):
    dist.all_reduce(x, group=dist.new_group([0, 1]))
    return [x]


@collective
def functional_forms(x):
    group = dist.group.WORLD
    gathered = functional.all_gather_tensor(x.contiguous(), 0, group)  # as PyTorch 2.11 demands
    return functional.all_reduce(x, "sum", group) + 0, gathered + 0


def check_collectives():
    x = sample((3, 4), seed=RANK)
    for name, function in COLLECTIVES.items():
        # Gloo itself takes only contiguous tensors.
        expected = function((-x).T.contiguous())
        for actual, reference in zip(function((-x.to(DEVICE)).T), expected, strict=True):
            assert actual.is_ext, name
            assert_same_values(actual, reference)
    try:
        dist.all_gather(blanks(x), x.to(DEVICE))
    except RuntimeError as error:
        assert "all its tensors on ext or none" in str(error)
        print("collectives")


def check_data_parallel(**options):
    alone = build(Transformer, DEVICE)
    model = copy.deepcopy(alone)
    with torch.no_grad():
        model.head.weight.add_(RANK)  # The first process's weights win.
    parallel = DistributedDataParallel(model, **options)
    optimizers = [torch.optim.SGD(m.parameters(), lr=0.1, momentum=0.9) for m in (alone, parallel)]
    for step in range(3):
        batch = Transformer.batch(step, size=8)
        train_step(alone, optimizers[0], *batch)
        train_step(parallel, optimizers[1], *(part[RANK::2] for part in batch))
    for actual, expected in zip(model.parameters(), alone.parameters(), strict=True):
        assert_same_values(actual.detach(), expected.detach(), Match.CLOSE)
    print("data_parallel")


def check_synchronized_batch_norm(shape, own_rows, memory_format):
    """It is an ordinary one over both processes' rows."""
    x, gradient = (sample(shape, seed=seed).to(memory_format=memory_format) for seed in (1, 2))
    alone = torch.nn.BatchNorm1d(shape[1]) if len(shape) == 2 else torch.nn.BatchNorm2d(shape[1])
    with torch.no_grad():
        alone.weight.copy_(sample((shape[1],), seed=3))
        alone.bias.add_(2)
    joint = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone)).to(DEVICE)
    part = x[own_rows].to(DEVICE).requires_grad_()
    expected, actual = alone(x.requires_grad_()), joint(part)
    expected.backward(gradient)
    actual.backward(gradient[own_rows].to(DEVICE))
    assert actual.is_contiguous(memory_format=memory_format)
    pairs = [(actual, expected[own_rows]), (part.grad, x.grad[own_rows])]
    for ours, theirs in zip(joint.parameters(), alone.parameters(), strict=True):
        dist.all_reduce(ours.grad)
        pairs.append((ours.grad, theirs.grad))
    for ours, theirs in [*pairs, *zip(joint.buffers(), alone.buffers(), strict=True)]:
        assert_same_values(ours.detach(), theirs.detach(), Match.CLOSE)


def join(backend):
    dist.init_process_group(
        backend,
        f"file://{sys.argv[2]}/{backend}",
        timeout=datetime.timedelta(minutes=2),
        world_size=2,
        rank=RANK,
    )


for backend, options in [
    (None, {}),
    ("gloo", {"device_ids": [0], "find_unused_parameters": True}),
    (f"cpu:gloo,{DEVICE}:gloo", {"gradient_as_bucket_view": True, "static_graph": True}),
]:
    join(backend)
    check_collectives()
    check_data_parallel(**options)
    if backend is None:
        rows = [slice(2), slice(2, None)][RANK]
        check_synchronized_batch_norm((7, 3), rows, torch.contiguous_format)
        check_synchronized_batch_norm((5, 3, 2, 4), rows, torch.channels_last)
    dist.destroy_process_group()
