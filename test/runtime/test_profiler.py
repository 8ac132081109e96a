"""PyTorch's profilers show each kernel, with what was fused in it."""

import json

import torch
from harness import DEVICE, cases
from torch.profiler import ProfilerActivity, profile


def work(x):
    total = (x * x + 1).sum()
    return total.item(), (x @ x).cpu()


@cases(
    "profiler",
    {
        "default": profile,
        "both": lambda: profile(activities=[ProfilerActivity.CPU, ProfilerActivity.PrivateUse1]),
        "device_only": lambda: profile(activities=[ProfilerActivity.PrivateUse1]),
        "autograd": lambda: torch.autograd.profiler.profile(use_device=DEVICE),
    },
)
def test_kernels_have_names_and_device_times(profiler, capfd, tmp_path):
    x = torch.ones(128, 128).to(DEVICE)
    torch.ext.synchronize()
    with profiler() as result:
        assert work(x)[0] == 2 * 128 * 128
    kernels = [event for event in result.key_averages() if event.key.startswith("ext::")]
    names = ["ext::reduce(mul, add, sum)", "ext::matmul(mm)"]
    assert [(event.key, event.count) for event in kernels] == [(name, 1) for name in names]
    assert all(event.device_time_total > 0 for event in kernels)
    assert "xception" not in capfd.readouterr().err

    result.export_chrome_trace(str(tmp_path / "trace.json"))
    trace = json.loads((tmp_path / "trace.json").read_text())
    assert set(names) <= {event["name"] for event in trace["traceEvents"]}


def test_memory_is_counted_where_it_is_taken_and_given_back():
    x = torch.ones(1024).to(DEVICE)
    with profile(profile_memory=True) as result:
        doubled = x * 2 + 1
        torch.ext.synchronize()
        del doubled
    usage = {event.key: event.self_device_memory_usage for event in result.key_averages()}
    assert {key: size for key, size in usage.items() if size} == {
        "ext::map(mul, add)": 4096,
        "[memory]": -4096,
    }
