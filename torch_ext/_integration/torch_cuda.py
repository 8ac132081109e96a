"""Warns a program that also uses `torch.cuda`."""

import warnings

import torch


def _warn() -> None:
    """Runs when torch.cuda starts. PyTorch's own error would be a failed assertion."""
    warnings.warn(
        'Importing torch_ext made "ext" this process\'s one accelerator, so backward passes fail '
        "on torch.cuda tensors. Train on those in another process, or set TORCH_EXT_REGISTER=0.",
        stacklevel=2,
    )


def apply() -> None:
    torch.cuda._lazy_call(_warn)
