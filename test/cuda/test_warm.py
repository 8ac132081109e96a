"""python -m torch_ext warm."""

import re

import pytest
import torch
from forked import result_of
from harness import cases
from processes import ON_SIMULATOR

from torch_ext import warm

COMMAND = """
    import contextlib, io, sys, torch_ext.__main__ as cli
    sys.argv[1:] = ["warm", "--only", "Creation"]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert cli.main() == 0
    result = output.getvalue()
"""


@pytest.mark.skipif(ON_SIMULATOR, reason="the operators' own tests compile these")
@cases("dtype", warm.DTYPES)
def test_every_case_launches_a_kernel(dtype):
    torch.ext.reset_stats()
    warm.run(warm.GROUPS, [dtype])
    # One cast is to the dtype that its input has.
    assert torch.ext.stats()["kernel_launches"] >= sum(map(len, warm.GROUPS.values())) - 1


def test_the_host_has_nothing_to_warm():
    assert result_of(COMMAND, TORCH_EXT_TARGET="host").startswith(
        "The host target compiles nothing"
    )


@pytest.mark.skipif(torch.ext.target() != "cuda", reason="needs the CUDA target")
def test_a_later_process_compiles_nothing_for_other_shapes(tmp_path):
    (count,) = re.findall(r"Compiled (\d+)", result_of(COMMAND, TORCH_EXT_CACHE_DIR=tmp_path))
    assert int(count) == len(list(tmp_path.iterdir())) > 0
    code = """
        for make in (torch.ones, torch.randn, torch.arange):
            make(1000, device="ext").cpu()
        torch.ones(7, 9).ext().t().contiguous().cpu()
        result = torch.ext.stats()["compilations"]
    """
    assert result_of(code, TORCH_EXT_CACHE_DIR=tmp_path) == 0
