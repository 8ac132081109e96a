"""Checks, like those of opinfo_checks.py, that hold an entry to the rule in products.py."""

import torch
from harness import DEVICE
from products import attention_bound, is_inexact, product_bound, widened
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

ATEN_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "mv", "addmv", "dot", "vdot")


def partial_results_of(name, args, result):
    """How many values ATen's own formula rounds to the dtype before the result."""
    match name:
        case "addbmm":
            return max(len(args[1]) - 1, args[1].numel() == 0)
        case "addmm" | "addmm.decomposed" | "addmv" | "baddbmm":
            return args[1].numel() == 0  # beta, where there is nothing to add to
        case "einsum":
            return 2 * len(args[0]) - 2
        case "linalg.multi_dot":
            return len(args[0]) - 2
        case "nn.functional.linear":
            return len(args) > 2 and args[0].dim() != 2  # the product, before the bias
        case "tensordot":
            return result.numel() == 1  # the terms
    return name == "linalg.vecdot"  # likewise


def settled(function, args, kwargs, bound_of):
    """Checks the device's result, and on both devices puts the exact one in its place."""
    # The call may overwrite them.
    before = tree_map_only(torch.Tensor, lambda x: x.detach().to("cpu", copy=True), (args, kwargs))
    result = function(*args, **kwargs)
    if is_inexact(result) and result.numel():
        bound = bound_of(*before, result)
        if result.device.type == DEVICE:
            bound.check(result)
        values = widened(result)
        exact = bound.exact.where(bound.applies, values)
        # A product of one factor may be a view that cannot be written.
        if (exact != values)[bound.applies].any():
            result.detach().copy_(exact.to(result.dtype))
    return result


def meets_padding(convolve, input, weight, bias=None, *rest, **options):
    """Where a weight that is not finite does. Some of CPU's kernels multiply them, others not."""
    is_bad = (~weight.detach().cpu().isfinite()).double()
    inside = convolve(torch.ones(input.shape, dtype=torch.float64), is_bad, None, *rest, **options)
    return inside < is_bad.flatten(1).sum(1).view(-1, *[1] * (weight.dim() - 2))


def within_the_products_bound(function, name):
    def bound_of(args, kwargs, result):
        partial_results = partial_results_of(name, args, result)
        return product_bound(function, args, kwargs, result.dtype, partial_results)

    def checked(*args, **kwargs):
        result = settled(function, args, kwargs, bound_of)
        if (
            name.endswith(("conv1d", "conv2d", "conv3d"))
            and not args[1].detach().cpu().isfinite().all()
        ):
            is_open = meets_padding(function, *args, **kwargs)
            result.detach().masked_fill_(is_open.to(result.device), torch.nan)
        return result

    return checked


def within_attentions_bound(function):
    def bound_of(args, kwargs, result):
        return attention_bound(*args, **{k: x for k, x in kwargs.items() if k != "dropout_p"})

    def checked(*args, **kwargs):
        if kwargs.get("dropout_p"):
            return function(*args, **kwargs)
        return settled(function, args, kwargs, bound_of)

    return checked


class ExactProducts(TorchDispatchMode):
    """Checks each product and makes it exact, so that later steps have no error to magnify."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        step = within_the_products_bound(function, name) if name in ATEN_PRODUCTS else function
        return step(*args, **kwargs or {})


def with_exact_products(function):
    """Only for what PyTorch composes, since a dispatch mode steers it past fused kernels."""

    def checked(*args, **kwargs):
        with ExactProducts():
            return function(*args, **kwargs)

    return checked
