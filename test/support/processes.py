"""Runs Python in a new process, for what is decided once in each: the target and the settings."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

import torch_ext

PACKAGE_PARENT = Path(torch_ext.__file__).parents[1]
ON_SIMULATOR = "simulated" in torch.ext.get_device_name().lower()
# A real GPU may be alone, so there the host target stands in.
TWO_DEVICES = {
    "TORCH_EXT_TARGET": "cuda" if ON_SIMULATOR else "host",
    "TORCH_EXT_HOST_DEVICES": 2,
    "EXT_SIM_DEVICES": 2,
}


def run_python(code, *, imports="import torch, torch_ext\n", **variables):
    """Returns the finished process. A variable set to None is removed."""
    environment = {**os.environ, "PYTHONPATH": PACKAGE_PARENT, **variables}
    return subprocess.run(
        [sys.executable, "-P", "-c", imports + textwrap.dedent(code)],
        env={name: str(value) for name, value in environment.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=300,
    )


def output_of(code, **variables):
    process = run_python(code, **variables)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def error_of(code, **variables):
    process = run_python(code, **variables)
    assert process.returncode == 1, process.stderr
    return process.stderr
