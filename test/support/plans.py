"""What each run of `make test` and of the sanitizers takes of the tests.

A key is a folder, a marker, or "*" for the rest, and the first that fits a case decides.
"""

from sampling import Share

ALL = Share(1)
IF_FULL = Share(0)
NEVER = None  # Not even with FULL=1.

PLANS = {
    "host": {
        "sim/": NEVER,
        "full": IF_FULL,
        "main_dtype": ALL,
        "slow": Share(0.1, functions=0.5),
        "cuda/": Share(0.1, functions=0.25),
        "opinfo/": Share(0.02),
        "numpy_api/": Share(0.15),
        "*": Share(0.3),
    },
    "loops": {
        "loops": Share(0.1),
        "*": NEVER,
    },
    # Each new kernel costs a compilation, so even one case of each function is too much.
    "simulator": {
        "large": NEVER,
        "target_independent": NEVER,
        "full": IF_FULL,
        "training": IF_FULL,
        "essential": ALL,
        "cuda/": Share(0.05),
        "sim/": Share(0.1),
        "fusion/": Share(0.02, functions=0.5),
        "runtime/": Share(0.02, functions=0.5),
        "*": Share(0.005, functions=0.25),
    },
    "asan-host": {
        "sim/": NEVER,
        "large": NEVER,
        "resident_memory": NEVER,
        "*": Share(0.1),
    },
    "asan-simulator": {
        "sim/": NEVER,
        "large": NEVER,
        "resident_memory": NEVER,
        "*": Share(0.005),
    },
    "tsan": {
        "openmp": NEVER,
        "threads": ALL,
        "*": NEVER,
    },
}
