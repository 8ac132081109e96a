"""NumPy's constants, as Python numbers."""

from math import e, inf, nan, pi

from numpy import euler_gamma, newaxis

__all__ = ["e", "euler_gamma", "inf", "nan", "newaxis", "pi"]
