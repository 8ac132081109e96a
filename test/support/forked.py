"""Runs code in a process that has imported torch_ext and chosen no target yet.

These are forked from one server, which spares each the seconds that importing PyTorch takes.
"""

import multiprocessing
import os
import signal
import subprocess
import tempfile
import textwrap
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch_ext"])
HANG_SECONDS = 900


def _execute(code, variables):
    signal.alarm(HANG_SECONDS)
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = str(value)
    names = {}
    exec("import torch, torch_ext\n" + textwrap.dedent(code), names)
    return names.get("result")


def _with_warnings(code, variables):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = _execute(code, variables)
    return result, [warning.message for warning in caught]


def _into_files(code, variables, files):
    for descriptor, file in enumerate(files, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    _execute(code, variables)


def results_of(code, count, **variables):
    """The variable `result` in each of several processes that run at once.

    Their errors and warnings are raised here.
    """
    with ProcessPoolExecutor(count, CONTEXT, max_tasks_per_child=1) as pool:
        outcomes = list(pool.map(_with_warnings, [code] * count, [variables] * count))
    for _, messages in outcomes:
        for message in messages:
            warnings.warn(message, stacklevel=2)
    return [result for result, _ in outcomes]


def result_of(code, **variables):
    return results_of(code, 1, **variables)[0]


def run_python(code, **variables):
    """As in processes.py, for code that tests neither an interpreter's start nor its end."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = CONTEXT.Process(target=_into_files, args=(code, variables, files))
        process.start()
        process.join()
        return subprocess.CompletedProcess(code, process.exitcode, *map(Path.read_text, files))


def output_of(code, **variables):
    process = run_python(code, **variables)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def error_of(code, **variables):
    process = run_python(code, **variables)
    assert process.returncode == 1, process.stderr
    return process.stderr
