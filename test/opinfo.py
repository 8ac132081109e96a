"""PyTorch's operator database, and which of its entries can be compared with CPU."""

import fnmatch
import importlib.util
import sys
import types
import unittest
from pathlib import Path

# The database imports expecttest only to derive its test case class, which is not used here.
if importlib.util.find_spec("expecttest") is None:
    sys.modules["expecttest"] = types.SimpleNamespace(TestCase=unittest.TestCase, ACCEPT=False)

from harness import DEVICE
from torch.testing._internal.common_methods_invocations import op_db

NOT_COMPARABLE = {
    "random": """
        bernoulli cauchy exponential geometric log_normal multinomial normal* rand* uniform
        *_lowrank *dropout* *.fractional_max_pool?d *.rrelu *.scaled_dot_product_attention
        *.multi_head_attention_forward
    """,
    "leaves memory uninitialised": "empty* new_empty*",
    "sparse, which the device refuses": "sparse.* to_sparse",
    "only for torch.cuda": "jiterator_* *_attention_forward",
    "its samples need a tensor to stay on CPU": "to tensor_split",
}
PATTERNS = " ".join(NOT_COMPARABLE.values()).split()
ENTRIES = {
    op.full_name: op
    for op in op_db
    if not any(fnmatch.fnmatch(op.full_name, pattern) for pattern in PATTERNS)
}
# Those that need no fallback for any real dtype.
NATIVE = Path(__file__).with_name("native_entries.txt").read_text().split()


def calls(op, samples):
    """The arguments and keyword arguments of each sample."""
    for sample in samples:
        names_device = op.is_factory_function or "device" in sample.kwargs
        yield (
            (sample.input, *sample.args),
            sample.kwargs | ({"device": DEVICE} if names_device else {}),
        )
