"""Runs code in a process that has imported torch_ext and chosen no target yet.

These are forked from one server, which spares each the seconds that importing PyTorch takes.
"""

import multiprocessing
import os
import signal
import textwrap
import warnings
from concurrent.futures import ProcessPoolExecutor

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch_ext"])
HANG_SECONDS = 900


def _execute(code, variables):
    signal.alarm(HANG_SECONDS)
    os.environ.update({name: str(value) for name, value in variables.items()})
    names = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exec("import torch, torch_ext\n" + textwrap.dedent(code), names)
    return names.get("result"), [warning.message for warning in caught]


def results_of(code, count, **variables):
    """The variable `result` in each of several processes that run at once.

    Their errors and warnings are raised here.
    """
    with ProcessPoolExecutor(count, CONTEXT, max_tasks_per_child=1) as pool:
        outcomes = list(pool.map(_execute, [code] * count, [variables] * count))
    for _, messages in outcomes:
        for message in messages:
            warnings.warn(message, stacklevel=2)
    return [result for result, _ in outcomes]


def result_of(code, **variables):
    return results_of(code, 1, **variables)[0]
