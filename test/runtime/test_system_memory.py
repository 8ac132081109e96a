"""The limits that the system sets on the host target's memory."""

import pytest
from forked import result_of
from harness import cases

pytestmark = pytest.mark.target_independent

MIB = 2**20


@pytest.mark.resident_memory
@cases("make", ["torch.ones(4, device='ext')", "one + 1", "torch.ones(4).ext()"])
def test_small_tensors_use_up_the_address_space_and_give_it_back(make):
    code = f"""
    import resource

    torch.set_num_threads(1)
    one, kept = torch.ones(4).ext(), [None] * 10**6
    ({make}).cpu()
    with open("/proc/self/statm") as figures:
        limit = int(figures.read().split()[0]) * resource.getpagesize() + {16 * MIB}
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    result = []
    for _ in range(2):
        try:
            for place in range(len(kept)):
                kept[place] = {make}
        except (RuntimeError, MemoryError):
            for place in range(len(kept)):
                kept[place] = None
            torch.ext.empty_cache()
            result.append((one * 2).sum().item())
    """
    assert result_of(code, TORCH_EXT_TARGET="host") == [8, 8]


@cases(
    "line, folder, limit, usage, prefix",
    {
        "version_2": ("0::/pod/box", "pod", "memory.max", "memory.current", ""),
        "version_1": (
            *("4:memory:/seen/from/outside", "memory"),
            *("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ),
    },
)
def test_a_containers_limit_is_kept(line, folder, limit, usage, prefix, tmp_path):
    for name, text in {
        "proc/self/cgroup": f"5:cpu,cpuacct:/\n{line}\n",
        "sys/fs/cgroup/pod/box/memory.max": "max\n",
        f"sys/fs/cgroup/{folder}/{limit}": f"{512 * MIB}\n",
        f"sys/fs/cgroup/{folder}/{usage}": f"{450 * MIB}\n",
        f"sys/fs/cgroup/{folder}/memory.stat": f"anon 1\n{prefix}inactive_file {50 * MIB}\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    code = f"""
    torch_ext._C.set_system_root({str(tmp_path)!r})

    def fits(mebibytes):
        try:
            return torch.ones(mebibytes << 20, dtype=torch.uint8, device="ext")[:1].item()
        except torch.OutOfMemoryError:
            return 0

    result = torch.ext.mem_get_info(), [fits(size) for size in (600, 120, 20)]
    """
    assert result_of(code, TORCH_EXT_TARGET="host") == ((112 * MIB, 512 * MIB), [0, 0, 1])
