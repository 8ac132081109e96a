"""Compiling kernels, and keeping them on disk."""

import os
import shutil

import pytest
import torch
from forked import result_of, results_of
from harness import cases
from processes import ON_SIMULATOR

from torch_ext import _C

pytestmark = pytest.mark.skipif(not ON_SIMULATOR, reason="start pytest with test/sim/run")

ONE_KERNEL = """
    assert (-torch.arange(3.0).ext()).tolist() == [0, -1, -2]
    result = torch.ext.stats()["compilations"]
"""
MIB = 2**20


def compilations(cache, prelude="", **variables):
    return result_of(f"    {prelude}{ONE_KERNEL}", TORCH_EXT_CACHE_DIR=cache, **variables)


@pytest.fixture(scope="module")
def first_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels") / "new" / "a cache"
    assert compilations(f"{folder}/", "import os; os.umask(0)") == 1
    return folder


@pytest.fixture
def entry(first_cache, tmp_path):
    (file,) = shutil.copytree(first_cache, tmp_path / "copy").iterdir()
    return file


def test_the_cache_is_private(first_cache):
    assert [path.stat().st_mode & 0o777 for path in (first_cache, *first_cache.iterdir())] == [
        0o700,
        0o600,
    ]


def test_a_copy_of_the_folder_spares_compiling_and_notes_its_use(entry):
    os.utime(entry, (0, 0))
    assert compilations(entry.parent) == 0
    assert entry.stat().st_mtime > 0


def replace_by(make):
    return lambda entry: (entry.unlink(), make(entry))


@cases(
    "damage",
    {
        "empty": lambda entry: entry.write_bytes(b""),
        "cut_in_the_checksum": lambda entry: os.truncate(entry, 20),
        "cut_in_the_code": lambda entry: os.truncate(entry, entry.stat().st_size - 9),
        "altered": lambda entry: entry.write_bytes(entry.read_bytes().replace(b"ret;", b"brk;")),
        "huge": lambda entry: os.truncate(entry, 1 << 36),
        "a_pipe": replace_by(os.mkfifo),
    },
)
def test_a_damaged_entry_is_replaced(damage, entry):
    sound = entry.read_bytes()
    damage(entry)
    assert compilations(entry.parent) == 1
    assert entry.read_bytes() == sound


def test_an_entry_that_others_can_write_is_not_run(entry):
    entry.chmod(0o666)
    with pytest.warns(UserWarning, match="another user could have written"):
        assert compilations(entry.parent) == 1


def test_a_read_only_cache_is_read_and_only_warns(entry):
    # Root may write anywhere, so it steps down once the libraries are loaded. The other user could
    # not pass through pytest's folders, and so reaches the cache as the current one.
    folder = entry.parent
    prelude = f"import os; torch.ones(2).ext(); os.chdir({str(folder)!r}); "
    prelude += "os.getuid() or os.seteuid(65534)"
    entry.chmod(0o444)
    folder.chmod(0o555)
    assert compilations("/proc/self/cwd", prelude) == 0
    folder.chmod(0o755)
    entry.unlink()
    folder.chmod(0o555)
    with pytest.warns(UserWarning, match=r"cannot write to its kernel cache .*Permission denied"):
        assert compilations("/proc/self/cwd", prelude) == 1


def test_a_full_disk_only_warns_and_leaves_no_draft(tmp_path):
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    with pytest.warns(UserWarning, match=r"cannot write to its kernel cache .*File too large"):
        assert compilations(tmp_path, prelude) == 1
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_cannot_be_made_only_warns(entry):
    with pytest.warns(UserWarning, match=r"cannot write to its kernel cache .*Not a directory"):
        assert compilations(entry / "cache") == 1


def test_many_processes_fill_one_cache(entry, tmp_path):
    cache = tmp_path / "shared"
    assert max(results_of(ONE_KERNEL, 6, TORCH_EXT_CACHE_DIR=cache)) == 1
    assert [file.read_bytes() for file in cache.iterdir()] == [entry.read_bytes()]


@pytest.mark.parametrize("size", [1, "1 MiB", "1024k", "0.001GB"])
def test_the_longest_unused_entries_go_and_other_files_stay(size, entry):
    cache = entry.parent
    entry.unlink()
    others = [cache / "notes.kernel", cache / ("a" * 40)]
    abandoned_draft = cache / f"{'b' * 40}.kernel.x1Y2z3"
    entries = [cache / f"{number:040x}.kernel" for number in range(8)]
    for last_use, file in enumerate([*others, abandoned_draft, *entries]):
        file.write_bytes(bytes(MIB // 4))
        os.utime(file, (last_use, last_use))
    assert compilations(cache, TORCH_EXT_CACHE_SIZE=size) == 1
    assert set(cache.iterdir()) == {*others, *entries[-3:], entry}


def test_a_misspelt_size_is_named_and_does_not_cost_the_gpu():
    with pytest.raises(ValueError, match='TORCH_EXT_CACHE_SIZE is "1 gig", but must be a size'):
        result_of("torch.ext.init()", TORCH_EXT_TARGET="auto", TORCH_EXT_CACHE_SIZE="1 gig")


THREE_KERNELS = """
    inputs = [torch.ones(size).ext() for size in range(2, 8)]
    results = [function(x) for function, x in zip([torch.neg, torch.abs, torch.relu] * 2, inputs)]
    try:
        torch.ext.synchronize()
    except RuntimeError as error:
        result = str(error), torch_ext._C.compilation_count()
"""


def test_a_flush_compiles_each_kernel_once_before_the_first_launch(tmp_path):
    message, count = result_of(
        THREE_KERNELS, TORCH_EXT_CACHE_DIR=tmp_path, EXT_SIM_FAIL="cuLaunchKernel:1:701"
    )
    assert message.startswith("cuLaunchKernel")
    assert count == len(list(tmp_path.iterdir())) == 3


@pytest.mark.skipif(bool(torch.version.cuda), reason="PyTorch's CUDA wheel loads the built-ins")
def test_a_failed_compilation_is_reported_and_not_cached(tmp_path):
    """NVRTC cannot compile without the library of built-ins that belongs beside it."""
    library = tmp_path / "libnvrtc.so.13"
    library.symlink_to(_C.describe_nvrtc().partition("(")[2].removesuffix(")"))
    message, count = result_of(THREE_KERNELS, TORCH_EXT_CACHE_DIR=tmp_path, TORCH_EXT_NVRTC=library)
    assert "could not compile a kernel" in message
    assert "libnvrtc-builtins" in message
    assert (count, list(tmp_path.iterdir())) == (0, [library])


def test_threads_on_two_gpus_share_one_compilation(tmp_path):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        inputs = [torch.ones(3).to(f"ext:{index}") for index in range(2)]
        values = list(ThreadPoolExecutor().map(lambda x: (-x).tolist(), inputs))
        result = values, torch.ext.stats()["compilations"]
    """
    assert result_of(code, TORCH_EXT_CACHE_DIR=tmp_path, EXT_SIM_DEVICES=2) == ([[-1] * 3] * 2, 1)
