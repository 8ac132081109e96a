"""`python -m torch_ext bench`: times the device beside PyTorch's own backends."""

from torch_ext.bench.operators.command import main

__all__ = ["main"]
