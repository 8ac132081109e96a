"""Races in global memory, and the ways of sharing it that are none."""

import re

import pytest
from sim_cuda import Buffer, Status, compile_kernel, fails_with, synchronize, use_device
from sim_process import captured_report, in_new_process


def hand_over(release="__threadfence();", acquire="__threadfence();"):
    """The block that ends last reads what the other wrote."""
    return f"""
        data[i] = i; {release} __syncthreads();
        if (t == 0 && atomicInc((unsigned*)data + 128, 1) == 1) {{
          {acquire} data[129] = ((volatile int*)data)[i ^ 64 ^ 40];
        }}"""


# The kernels run 2 blocks of 64 threads. `data` holds 130 zeros, and `one` is 1.
RACES = {
    "store after store": ("data[i / 2] = i;", "store .* no barrier since the store by thread 0;"),
    "store of the old value": (
        "if (i < 2) data[i / (one + 1)] = one - i;",
        "store .* by thread 0;",
    ),
    "stores of two blocks": ("data[t] = i;", "store .* no fence .* thread 0 of another block"),
    "shift in place": ("data[i] = data[i + one] + 1;", "store .* since the load by thread 0;"),
    "byte of a vector": (
        "if (i == 64) ((int4*)data)[0] = make_int4(t, i, t, i);"
        "if (i == 0) data[9] = ((char*)data)[12 + one];",
        "load of 1 bytes .* since the store",
    ),
    "load of an earlier block": (
        "int x = data[0]; __syncthreads(); data[1 + i] = x; if (i == 0) data[one - 1] = 5;",
        "store .* since the load by thread .* of another block",
    ),
    "load after atomic": ("atomicAdd(data, 1); data[1 + i] = data[one - 1];", "load"),
    "no fence before the ticket": (hand_over(release=""), "load .* no fence"),
    "no fence after the ticket": (hand_over(acquire=""), "load .* no fence"),
    "fence of a block": (hand_over(release="__threadfence_block();"), "load .* no fence"),
}
SOUND = {
    "own elements": "data[i] += data[128] + 1;",
    "neighbouring bytes": "((char*)data)[i] = i;",
    "barrier": "data[i] = i; __syncthreads(); int x = data[i ^ 63]; __syncthreads(); data[i] = x;",
    "warp barrier": "data[i] = i; __syncwarp(); if (t % 2) data[i] += data[i - one];",
    "stores of one value": "data[t / 4] = t / 4 + one;",
    "atomics": "atomicAdd(data, i);",
    "volatile flag": "((volatile int*)data)[0] = i;",
    "ticket between fences": hand_over(),
}


def launch(body):
    use_device()
    data = Buffer.of([0] * 130, "int32")
    compile_kernel("int* data, int one", body)(data, 1, grid=2, block=64)


@pytest.mark.parametrize("race", RACES)
@in_new_process()
def test_a_race_is_reported(race):
    body, pattern = RACES[race]
    launch(body)
    with captured_report() as report, fails_with(Status.LAUNCH_FAILED):
        synchronize()
    assert re.search(f"kernel probe: race in a global {pattern}", report.text), report.text


@pytest.mark.parametrize("use", SOUND)
def test_ordered_accesses_are_no_race(use):
    launch(SOUND[use])
    synchronize()


@in_new_process(EXT_SIM_RACES="0")
def test_the_search_can_be_turned_off():
    launch(RACES["store after store"][0])
    synchronize()
