"""Sizes, times and options as people read and write them."""

import argparse

from torch_ext._outputs import OutputFile

_SIZE_UNITS = {"M": 1 << 20, "K": 1 << 10, "": 1}


def parse_size(text: str) -> int:
    digits = text.rstrip("KMkm")
    unit = text.removeprefix(digits).upper()
    if unit not in _SIZE_UNITS or int(digits) < 1:
        raise ValueError(f"not a size: {text}")
    return int(digits) * _SIZE_UNITS[unit]


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


results_file = OutputFile("file of results", r'\{\s*"target"')
chart_file = OutputFile("chart", "<svg ")


def format_ratio(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def format_size(size: int) -> str:
    return next(f"{size // unit}{name}" for name, unit in _SIZE_UNITS.items() if size % unit == 0)


def format_bytes(size: int) -> str:
    return f"{size / 2**20:.1f} MiB"


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"
