"""Runs a test in a process of its own: faults are sticky, and settings are read only once."""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path


def run_python(code, **settings):
    environment = {name: value for name, value in os.environ.items() if "EXT_SIM_" not in name}
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        env=environment | {"OPENBLAS_NUM_THREADS": "1"} | settings,  # Starts NumPy faster.
        capture_output=True,
        text=True,
        check=False,
    )


def in_new_process(**settings):
    """Decorates a test whose parameters, if it has any, are literals."""

    def decorate(test):
        @functools.wraps(test)
        def run(**parameters):
            module = Path(test.__code__.co_filename).stem
            code = f"import {module}; {module}.{test.__name__}.__wrapped__(**{parameters!r})"
            process = run_python(code, **settings)
            assert process.returncode == 0, process.stderr

        return run

    return decorate


@contextlib.contextmanager
def captured_report():
    """Gives an object whose `text`, afterwards, is what the simulator wrote to stderr."""
    report = types.SimpleNamespace()
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield report
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            file.seek(0)
            report.text = file.read()
