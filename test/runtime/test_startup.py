"""Importing, the settings and the command line."""

import shutil

import processes
import pytest
import torch
from forked import error_of, output_of, result_of
from harness import cases

USE_THE_DEVICE = 'print((-torch.arange(3, device="ext") * 2).tolist())\n'


def test_importing_and_seeding_choose_no_target():
    code = "torch.manual_seed(0); print(torch.ext.is_available(), torch.ext.is_initialized())"
    assert output_of(code) == "True False"


def test_settings_ignore_letter_case_and_spaces():
    code = USE_THE_DEVICE + 'print(torch.ext.target(), torch.ext.stats()["kernel_launches"])'
    assert (
        output_of(code, TORCH_EXT_TARGET=" Host ", TORCH_EXT_FUSION="0 ") == "[0, -2, -4]\nhost 3"
    )


@cases(
    "variable, value, expected",
    [
        ("TORCH_EXT_TARGET", "gpu", "one of: auto, cuda, host"),
        ("TORCH_EXT_FUSION", "maybe", "one of: 1, 0"),
        ("TORCH_EXT_POOL", "deep", "one of: auto, split, whole"),
        ("TORCH_EXT_FALLBACK", "never", "one of: warn, error, allow"),
        ("TORCH_EXT_REGISTER", "no", "one of: 1, 0"),
        ("TORCH_EXT_HOST_DEVICES", "2x", "a whole number from 1 to 64"),
        ("TORCH_EXT_CACHE_SIZE", "-1G", "a size from 1M to 1T"),
    ],
)
def test_a_misspelt_setting_is_named(variable, value, expected):
    # This one is read at the import.
    run = processes.error_of if variable == "TORCH_EXT_REGISTER" else error_of
    error = run(USE_THE_DEVICE, **{"TORCH_EXT_TARGET": "host", variable: value})
    assert f'{variable} is "{value}", but must be {expected}' in error


def test_a_misspelt_variable_is_named():
    with pytest.warns(UserWarning, match="TORCH_EXT_FUSON is set, but means nothing.*FUSION"):
        result_of("torch.ext.init()", TORCH_EXT_FUSON=0, TORCH_EXT_CACHE_SIZE="1G")


@pytest.fixture
def package_copy(tmp_path):
    ignore = shutil.ignore_patterns("*.so")
    shutil.copytree(processes.PACKAGE_PARENT / "torch_ext", tmp_path / "torch_ext", ignore=ignore)
    return tmp_path


@pytest.mark.slow
def test_another_pytorch_asks_for_a_rebuild(package_copy):
    (package_copy / "torch_ext/lib/torch_version.txt").write_text("2.3.1")
    error = processes.error_of("", PYTHONPATH=package_copy)
    assert f"built for PyTorch 2.3.1, but this is PyTorch {torch.__version__}" in error
    assert "pip install --no-build-isolation" in error


def test_info_names_the_target():
    code = "import sys, torch_ext.__main__ as cli; sys.argv[1:] = ['info']; sys.exit(cli.main())"
    assert f"target: {torch.ext.target()}" in " ".join(output_of(code).split())
