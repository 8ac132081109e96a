"""How the CUDA target meets the driver and NVRTC."""

import ctypes
import os

import processes
import pytest
import torch
from forked import error_of, output_of, result_of, run_python
from harness import DEVICE, assert_same_values, cases
from processes import ON_SIMULATOR, PACKAGE_PARENT

pytestmark = pytest.mark.skipif(not ON_SIMULATOR, reason="start pytest with test/sim/run")

PROGRAM = """
    x = torch.linspace(0, 3, 4, device="ext")
    print((x * x).tolist(), x.sum().item(), torch.ext.target(), torch.ext.stats()["compilations"])
"""
RESULT = "[0.0, 1.0, 4.0, 9.0] 6.0"
ERROR_OUT_OF_MEMORY = 2
ERROR_LAUNCH_OUT_OF_RESOURCES = 701


@pytest.fixture
def simulator():
    library = ctypes.CDLL("libcuda.so.1")
    library.extSimCounter.restype = ctypes.c_uint64
    return library


UNUSABLE = {
    "old_driver": ({"EXT_SIM_DRIVER_VERSION": 12080}, "supports CUDA 12.8", "Install driver 580"),
    "old_gpu": ({"EXT_SIM_CAPABILITY": 61}, "compute capability is 6.1", "needs 7.5 or newer"),
    "no_nvrtc": ({"TORCH_EXT_NVRTC": "/nowhere"}, "NVRTC", "pip install"),
    "failed_start": ({"EXT_SIM_FAIL": "cuInit:1:999"}, "CUDA_ERROR_UNKNOWN", "nvidia-smi"),
}


@cases("variables, cause, remedy", UNUSABLE)
def test_an_unusable_gpu_is_an_error_if_asked_for_and_else_a_warning(variables, cause, remedy):
    error = error_of(PROGRAM, TORCH_EXT_TARGET="cuda", **variables)
    automatic = run_python(PROGRAM, TORCH_EXT_TARGET="auto", **variables)
    assert automatic.stdout.startswith(f"{RESULT} host")
    for message in (error, automatic.stderr):
        assert cause in message
        assert remedy in message


def test_without_a_gpu_the_host_takes_over_quietly():
    assert "finds no GPU" in error_of(PROGRAM, EXT_SIM_DEVICES=0)
    automatic = run_python(PROGRAM, TORCH_EXT_TARGET=None, EXT_SIM_DEVICES=0)
    assert (automatic.stdout, automatic.stderr) == (f"{RESULT} host 0\n", "")


def test_the_toolkits_stub_is_named():
    with pytest.raises(RuntimeError, match=r"libcuda\.so\.1 is the toolkit's stub"):
        result_of("torch.ext.init()", EXT_SIM_FAIL="cuDriverGetVersion:1:34")


def test_a_missing_driver_is_named(tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    error = processes.error_of(PROGRAM, LD_LIBRARY_PATH=tmp_path)
    assert "the NVIDIA driver cannot be loaded" in error
    assert "Install driver 580" in error


def test_a_missing_cublas_is_named_and_other_work_goes_on(tmp_path):
    code = """
        x = torch.ones(2, 2).ext()
        try:
            (x @ x).cpu()
        except RuntimeError as error:
            result = str(error), (-x).tolist()
    """
    message, values = result_of(code, TORCH_EXT_CUBLAS=tmp_path / "misspelt.so")
    assert "cuBLAS, which multiplies matrices, was not found" in message
    assert "misspelt.so" in message
    assert values == [[-1, -1]] * 2


@cases("variable, folder", [("CUDA_HOME", "lib64"), ("LD_LIBRARY_PATH", "")])
def test_nvrtc_is_found_outside_the_wheels(variable, folder, tmp_path):
    """PyTorch is imported from a folder of links, which has no NVIDIA wheel beside it."""
    site = os.path.dirname(torch.__path__[0])
    links, toolkit = tmp_path / "links", tmp_path / "toolkit"
    for parent in (links, toolkit / folder):
        parent.mkdir(parents=True)
    (links / "torch").symlink_to(torch.__path__[0])
    for library in os.scandir(f"{site}/nvidia/cu13/lib"):
        (toolkit / folder / library.name).symlink_to(library.path)
    variables = {
        "PYTHONPATH": f"{links}:{PACKAGE_PARENT}",
        "TORCH_EXT_CACHE_DIR": tmp_path / "cache",
        "CUDA_HOME": None,
        variable: toolkit if folder else f"{os.environ['LD_LIBRARY_PATH']}:{toolkit}",
    }
    output = processes.output_of(PROGRAM + "    print(torch_ext._C.describe_nvrtc())", **variables)
    assert output.startswith(f"{RESULT} cuda")
    # PyTorch's CUDA wheel has loaded its own by then, and a process holds only one.
    assert (site if torch.version.cuda else str(toolkit)) in output


def test_a_failed_launch_is_named_and_tried_again_once(simulator):
    counter = torch.zeros(5).to(DEVICE)
    counter.add_(1)
    simulator.extSimFailNext(b"cuLaunchKernel", ERROR_LAUNCH_OUT_OF_RESOURCES)
    message = "cuLaunchKernel of ext_map_Add failed: CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES.*nvidia-smi"
    with pytest.raises(RuntimeError, match=message):
        torch.ext.synchronize()
    assert_same_values(counter, torch.ones(5))


@cases("error", [700, 721, 810, 911])
def test_a_fatal_error_asks_for_a_restart(error):
    with pytest.raises(RuntimeError, match="unusable until this process ends"):
        result_of("torch.ones(4).ext()", EXT_SIM_FAIL=f"cuMemAlloc:1:{error}")


def test_a_thread_without_a_context_is_left_without_one(simulator):
    assert torch.ones(4).to(DEVICE).neg().sum().item() == -4
    context = ctypes.c_void_p(1)
    assert simulator.cuCtxGetCurrent(ctypes.byref(context)) == 0
    assert context.value is None


def test_the_driver_running_out_of_memory_is_pytorchs_error():
    code = """
        try:
            blocks = [torch.zeros(30 << 20, dtype=torch.uint8).to("ext") for _ in range(3)]
        except torch.OutOfMemoryError:
            print(torch.ones(2, device="ext").sum().item())
    """
    assert output_of(code, EXT_SIM_MEMORY=64 << 20) == "2.0"


@cases("call", ["cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel", "cuMemAlloc"])
def test_cached_blocks_make_way_for_the_drivers_own_needs(call):
    code = f"""
        import ctypes
        x, cached, total = (torch.ones(size).ext() for size in (4, 1 << 20, ()))
        del cached
        fail_next = ctypes.CDLL("libcuda.so.1").extSimFailNext
        fail_next(b"{call}", {ERROR_OUT_OF_MEMORY})
        result = torch.sum(x, 0, out=total).item(), torch.ext.memory_reserved()
    """
    assert result_of(code) == (4, 1024)


def test_the_drivers_own_lack_of_memory_is_pytorchs_error(simulator):
    counter = torch.zeros(5).to(DEVICE)
    counter.add_(1)
    for _ in ("the launch", "its second try"):
        simulator.extSimFailNext(b"cuLaunchKernel", ERROR_OUT_OF_MEMORY)
    with pytest.raises(torch.OutOfMemoryError, match="cuLaunchKernel"):
        torch.ext.synchronize()
    assert_same_values(counter, torch.ones(5))


@cases(
    "function",
    {
        "map": torch.neg,
        "transposed": lambda x: -x.t(),
        "broadcast_row": lambda x: x + x[0],
        "sum_of_all": torch.sum,
        "sum_of_rows": lambda x: x.sum(1),
        "sum_of_columns": lambda x: x.sum(0),
        "sum_of_short_rows": lambda x: x.view(-1, 8).sum(1),
        "sum_of_few_columns": lambda x: x.view(-1, 4).sum(0),
        "min_of_columns": lambda x: x.min(0),
    },
)
def test_warps_read_whole_sectors_128_bits_a_thread(function, simulator):
    x = torch.ones(1024, 512).to(DEVICE)
    simulator.extSimResetCounters()
    result = function(x)
    torch.ext.synchronize()
    del result
    requests, sectors, asked = (
        simulator.extSimCounter(f"global_load_{name}".encode())
        for name in ("requests", "sectors", "bytes")
    )
    assert asked >= x.nbytes
    assert asked / (32 * sectors) > 0.9
    assert asked / requests > 0.85 * 32 * 16


@cases("dim", [None, 0])
def test_a_reduction_with_few_outputs_spreads_over_many_blocks(dim, simulator):
    x = torch.ones(1 << 19, 4).to(DEVICE)
    simulator.extSimResetCounters()
    assert x.sum(dim).cpu().sum() == 1 << 21
    assert simulator.extSimCounter(b"launches") == 1
    assert simulator.extSimCounter(b"blocks") >= 132
