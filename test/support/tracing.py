"""Counts what the CUDA target asks of a GPU for a program at full size.

The program's text may use the names of torch_ext/bench/trace/scope.py, and counts.py beside it has
the fields of the result. One worker on the simulator serves all tests of a process.
"""

import atexit
import functools

import pytest
from processes import ON_SIMULATOR

from torch_ext.bench.trace.tracer import Tracer


@functools.cache
def _tracer(exact):
    tracer = Tracer(exact)
    atexit.register(tracer.close)
    return tracer


def trace(setup, program, *, exact=False, warm_ups=None):
    """`exact` runs every block, on true values. Without the simulator, the test is skipped."""
    if not ON_SIMULATOR:
        pytest.skip("needs the simulator")
    return _tracer(exact).trace(setup, program, warm_ups)
