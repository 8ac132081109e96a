"""Options that choose which tests run. Imports no PyTorch, as the simulator's tests need none."""

import argparse
import collections
import math
import os
import random

import pytest

# A trip through the CPU would compare CPU with itself.
os.environ.setdefault("TORCH_EXT_FALLBACK", "error")

pytest.register_assert_rewrite("harness")

# pytest still collects an ignored path that is named on the command line.
collect_ignore = ["sim"]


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


def pytest_generate_tests(metafunc):
    if "program_seed" in metafunc.fixturenames:
        seed, count = metafunc.config.option.seed, metafunc.config.option.programs
        metafunc.parametrize("program_seed", [f"{seed}.{index}" for index in range(count)])


def sampled(items, share, seed):
    cases_of = collections.defaultdict(list)
    for item in items:
        cases_of[item.nodeid.partition("[")[0]].append(item)
    chosen = set()
    for function, cases in cases_of.items():
        # Seeded by name, so that a new test leaves the other samples, and their kernels, alone.
        generator = random.Random(f"{seed} {function}")
        chosen.update(generator.sample(cases, math.ceil(share * len(cases))))
    return [item for item in items if item in chosen]


@pytest.hookimpl(trylast=True)  # After -k and -m have had their say.
def pytest_collection_modifyitems(config, items):
    kept = sampled(items, config.option.sample, config.option.seed)[config.option.shard]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept
