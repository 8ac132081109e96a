"""Options that choose which tests run. Imports no PyTorch, as the simulator's tests need none."""

import argparse
import functools
import gc
import os
import random
import sys
from pathlib import Path

import pytest
from plans import ALL, PLANS
from sampling import Share, may_take, sampled, share_in

HERE = Path(__file__).parent
FULL = os.environ.get("FULL") == "1"

# A trip through the CPU would compare CPU with itself.
os.environ.setdefault("TORCH_EXT_FALLBACK", "error")
# The simulator and the sanitizers see an overrun only where it leaves the driver's allocation.
os.environ.setdefault("TORCH_EXT_POOL", "whole")

pytest.register_assert_rewrite("harness")


def fraction(text):
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError("must be above 0 and at most 1")
    return float(text)


def shard(text):
    index, count = map(int, text.split("/"))
    if not 1 <= index <= count:
        raise argparse.ArgumentTypeError("must be I/N, with I from 1 to N")
    return slice(index - 1, None, count)


def pytest_addoption(parser):
    group = parser.getgroup("torch_ext")
    group.addoption(
        "--plan",
        choices=PLANS,
        help="run what this table of test/support/plans.py takes; with FULL=1, without sampling",
    )
    group.addoption(
        "--sample",
        type=fraction,
        default=1.0,
        metavar="FRACTION",
        help="run this share of each test function's cases, and at least one (default: 1)",
    )
    group.addoption(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="chooses the sample and the random programs (default: 0)",
    )
    group.addoption(
        "--programs",
        type=int,
        default=200,
        metavar="N",
        help="how many random programs there are, before --sample (default: 200)",
    )
    group.addoption(
        "--exhaustive",
        action="store_true",
        help="run every OpInfo input in every form and dtype, where they otherwise take turns",
    )
    group.addoption(
        "--shard",
        type=shard,
        default=slice(None),
        metavar="I/N",
        help="run the I-th of N equal parts of the sample, counting from 1",
    )


@pytest.fixture
def exhaustive(request):
    return request.config.option.exhaustive


def pytest_runtest_setup():
    """What a test draws must not depend on the tests that the sample ran before it."""
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if "torch_ext" in sys.modules:
        # torch.manual_seed would take milliseconds.
        sys.modules["torch"].default_generator.manual_seed(0)
        sys.modules["torch"].ext.manual_seed_all(0)
        # CPU is the reference. PyTorch's own test tools lock the public flag.
        sys.modules["torch"]._C._set_cudnn_allow_tf32(False)


@pytest.fixture(autouse=True)
def assemble_some_kernels(pytestconfig):
    yield
    if pytestconfig.option.plan == "simulator" and "torch_ext" in sys.modules:
        from assembling import sampler_for

        sampler_for(pytestconfig.option.seed, FULL).check_new_kernels()


def pytest_generate_tests(metafunc):
    if "program_seed" in metafunc.fixturenames:
        seed, count = metafunc.config.option.seed, metafunc.config.option.programs
        metafunc.parametrize("program_seed", [f"{seed}.{index}" for index in range(count)])


@pytest.hookimpl(hookwrapper=True)
def pytest_collection():
    """What collection makes lives to the end, so looking for garbage in it only costs time."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


def folder_of(path):
    return path.relative_to(HERE).parts[0] if path.is_relative_to(HERE) else None


def pytest_ignore_collect(collection_path, config):
    """pytest still collects an ignored path that is named on the command line."""
    plan, folder = PLANS.get(config.option.plan), folder_of(collection_path)
    if not plan:
        return collection_path == HERE / "sim" or None
    if collection_path.match("test_*.py"):
        return not may_take(plan, folder, collection_path.read_text()) or None
    return None


def planned_share(plan, item):
    share = share_in(plan, folder_of(item.path), [mark.name for mark in item.iter_markers()])
    return ALL if share and FULL else share


@pytest.hookimpl(trylast=True)  # After -k and -m have had their say.
def pytest_collection_modifyitems(config, items):
    option, kept = config.option, items
    if option.plan:
        kept = sampled(kept, functools.partial(planned_share, PLANS[option.plan]), option.seed)
    share = Share(option.sample)
    kept = sampled(kept, lambda _: share, option.seed)[option.shard]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_terminal_summary(terminalreporter, config):
    if plan := config.option.plan:
        seed, full = config.option.seed, " FULL=1" * FULL
        terminalreporter.line(f"Plan {plan}, seed {seed}. To repeat, give make SEED={seed}{full}.")
