import random

import numpy
import pytest


@pytest.fixture
def check(request, monkeypatch, exhaustive):
    """Runs `body(draw, dtype)` on what Hypothesis draws, which --hypothesis-seed changes.

    Without --exhaustive a case keeps to one dtype, as each costs the simulator a compilation.
    """
    import hypothesis
    from hypothesis.internal.conjecture import providers

    # Hypothesis also draws constants from the source of whatever modules have been imported.
    monkeypatch.setattr(providers, "_get_local_constants", lambda: providers._local_constants)
    seed = f"{request.config.getoption('hypothesis_seed') or 0} {request.node.name}"

    def run(dtypes, body, examples=10):
        dtypes = dtypes if exhaustive else [random.Random(seed).choice(dtypes)]

        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=examples * (8 if exhaustive else 1),
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(hypothesis.strategies.data(), hypothesis.strategies.sampled_from(dtypes))
        def holds(data, dtype):
            body(data.draw, numpy.dtype(dtype))

        holds()

    return run
