"""Compares a device with CPU: whole functions, or every operator of a program."""

from torch_ext.testing.checker import check
from torch_ext.testing.comparison import assert_matches_cpu, compare
from torch_ext.testing.copies import copy_to
from torch_ext.testing.pairs import LAYOUTS, make_pair
from torch_ext.testing.record import Mismatch, Verdict
from torch_ext.testing.report import MismatchError, Report

__all__ = [
    "LAYOUTS",
    "Mismatch",
    "MismatchError",
    "Report",
    "Verdict",
    "assert_matches_cpu",
    "check",
    "compare",
    "copy_to",
    "make_pair",
]
