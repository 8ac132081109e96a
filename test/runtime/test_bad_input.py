"""Each kind of bad input is an exception that names its cause, and the device goes on working."""

import pytest
import torch
from harness import DEVICE, assert_same_values, cases, fallback

CPU = torch.ones(4)
DENSE = "only dense tensors|no quantized or nested tensors"
MIXED = "same device|to have device"


def index(value):
    return torch.tensor([0, value]).to(DEVICE)


@pytest.fixture
def x():
    """A tensor, with work pending on it that must come through the test's error."""
    values = torch.arange(4.0).to(DEVICE)
    tensor, pending = values.clone(), values * 2
    yield tensor
    assert_same_values(pending, torch.arange(4.0) * 2)
    assert_same_values(tensor + 1, torch.arange(4.0) + 1)


@cases(
    "function, operator",
    {
        "index": (lambda x: x[index(4)], "index"),
        "index_below": (lambda x: x[index(-5)], "index"),
        "index_select": (lambda x: x.index_select(0, index(-1)), "index_select"),
        "gather": (lambda x: x.gather(0, index(2**32)), "gather"),
        "scatter": (lambda x: x.scatter(0, index(2**40), 1), "scatter"),
        "index_add": (lambda x: x.index_add(0, index(-(2**63)), x[:2]), "index_add"),
        "index_put": (lambda x: x.index_put([index(2**63 - 1)], x[:2]), "index"),
    },
)
@cases("is_read", [True, False])
def test_a_bad_index(function, operator, is_read, x):
    with pytest.raises((IndexError, RuntimeError), match=f"{operator}.*out of bounds"):
        function(x).cpu() if is_read else (function(x).numel(), torch.ext.synchronize())


@cases(
    "function",
    {
        "add": lambda x: x + CPU,
        "into_cpu": lambda x: CPU.clone().add_(x),
        "out": lambda x: torch.neg(x, out=CPU.clone()),
        "reduction_out": lambda x: torch.sum(x, 0, out=torch.ones(())),
        "where": lambda x: torch.where(CPU > 0, x, x),
        "matmul": lambda x: CPU.view(2, 2) @ x.view(2, 2),
        "cat": lambda x: torch.cat([x, CPU]),
        "index_of_cpu": lambda x: CPU[index(1)],
        "gather": lambda x: x.gather(0, CPU.long()),
        "fallback": lambda x: torch.histogram(x, CPU),
    },
)
def test_mixed_devices(function, x):
    with pytest.raises(RuntimeError, match=MIXED):
        function(x)


@pytest.mark.filterwarnings("ignore::UserWarning")
@cases(
    "function",
    {
        "quantize": lambda x: torch.quantize_per_tensor(x, 0.1, 0, torch.qint8),
        "quantized_upload": lambda x: torch.quantize_per_tensor(CPU, 1, 0, torch.qint8).to(DEVICE),
        "quantized_factory": lambda x: torch.empty(2, dtype=torch.qint8, device=DEVICE),
        "nested": lambda x: torch.nested.nested_tensor([x, x[:2]]).unbind(),
        "mkldnn": lambda x: x.to_mkldnn(),
    },
)
def test_an_unsupported_layout(function, x):
    with fallback("allow"), pytest.raises(NotImplementedError, match=DENSE):
        function(x)


def test_an_unsupported_dtype(x):
    with fallback("allow"), pytest.raises(NotImplementedError, match="Float8_e4m3fn"):
        x.to(torch.float8_e4m3fn).sin()


@cases(
    "function",
    {
        "to": lambda x, number: x.to(f"ext:{number}"),
        "synchronize": lambda x, number: torch.ext.synchronize(number),
        "memory": lambda x, number: torch.ext.memory_allocated(number),
        "stream": lambda x, number: torch.ext.Stream(number),
        "generator": lambda x, number: torch.Generator(f"ext:{number}"),
        "rng_state": lambda x, number: torch.ext.get_rng_state(number),
    },
)
def test_a_device_out_of_range(function, x):
    with pytest.raises(RuntimeError, match="There is no device ext:99"):
        function(x, 99)


@cases(
    "function",
    {
        "largest": lambda x: torch.empty(2**63 - 1, dtype=torch.uint8, device=DEVICE),
        "storage": lambda x: torch.UntypedStorage(2**63 - 1, device=DEVICE),
        "result": lambda x: x[:1].expand(2**50) + 1,
        "factory": lambda x: torch.arange(2**50, device=DEVICE),
        "resize": lambda x: x.resize_(2**50),
        "storage_resize": lambda x: x.untyped_storage().resize_(2**50),
        "pinned": lambda x: torch.empty(2**44, pin_memory=True),
    },
)
def test_an_absurd_size(function, x):
    with pytest.raises(torch.OutOfMemoryError, match=r"Tried to allocate \d+\.\d+ GiB"):
        function(x)
