"""The checks that stand in for a comparison with CPU, where opinfo_exceptions.py allows it.

Each is a wrapper around the operator. It checks the part of the result that may differ, and then
overwrites that part with the same values on both devices. All else is compared as usual.

torch_ext.testing's rules cannot serve here: they judge single ATen calls, not whole entries, and
allow several times CPU's error.
"""

import functools
import math

import mpmath
import torch
from harness import DEVICE, Match
from inputs import HALVES, WIDE_UNSIGNED
from torch.utils._python_dispatch import TorchDispatchMode

from torch_ext.opinfo import Call, tensors_in
from torch_ext.testing.copies import copy_to, storage_id
from torch_ext.testing.difference import differing, distance

WIDEST = dict.fromkeys([*HALVES, torch.float32], torch.float64) | {
    torch.complex64: torch.complex128
}


def on_cpu(function, args, kwargs):
    """Keeps the layouts, which decide between CPU's vector and scalar loops."""
    return Call(function, args, kwargs).map(lambda x: copy_to(x.detach(), "cpu"))


def in_float64(call):
    torch.set_default_dtype(torch.float64)
    try:
        return call.retyped(WIDEST).run("cpu")
    finally:
        torch.set_default_dtype(torch.float32)


def error_of(result, exact):
    """Overflowing where the exact result does not fit the dtype is no error."""
    overflows = exact.to(result.dtype).isinf() & (result == exact.to(result.dtype))
    return distance(result, exact).masked_fill(overflows, 0)


def with_statistics(function):
    """Counts the running statistics that a norm is given by name among its results."""

    def run(*args, **kwargs):
        statistics = [x for key, x in kwargs.items() if key.startswith("running_")]
        return function(*args, **kwargs), statistics

    return run


def no_further_from_float64(function):
    """Over a result's elements that are not close to CPU's, our error is at most CPU's."""

    def checked(*args, **kwargs):
        call = on_cpu(with_statistics(function), args, kwargs)
        results, statistics = call.function(*args, **kwargs)
        references = tensors_in(call.run("cpu")), tensors_in(in_float64(call))
        for result, cpu, exact in zip(tensors_in((results, statistics)), *references, strict=True):
            if result.device.type == DEVICE and result.dtype in WIDEST:
                ours, cpu, exact = result.detach().cpu(), cpu.detach(), exact.detach()
                differs = differing(ours, cpu, *Match.CLOSE.value.bounds(cpu.dtype))
                our_error, cpu_error = (error_of(x, exact)[differs].sum() for x in (ours, cpu))
                assert our_error.isfinite() and our_error <= cpu_error, (
                    f"{our_error:.3g} from the float64 result, where CPU is {cpu_error:.3g} from it"
                )
                result.detach().copy_(cpu)
        return results

    return checked


def any_values(function):
    def checked(*args, **kwargs):
        results = function(*args, **kwargs)
        for result in tensors_in(results):
            result.detach().zero_()
        return results

    return checked


class DrawWatcher(TorchDispatchMode):
    """Looks at each step, because the database restores the generator's state after a call."""

    has_drawn = False

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        before = torch.get_rng_state()
        result = function(*args, **kwargs or {})
        self.has_drawn |= not torch.equal(before, torch.get_rng_state())
        return result


def any_values_if_drawn(function):
    def checked(*args, **kwargs):
        with DrawWatcher() as watcher:
            on_cpu(function, args, kwargs).retyped(dict.fromkeys(WIDE_UNSIGNED, torch.uint8)).run(
                "cpu"
            )
        return (any_values(function) if watcher.has_drawn else function)(*args, **kwargs)

    return checked


def assert_indices_select(x, dim, values, indices):
    x, values, indices = (torch.atleast_1d(tensor.cpu()) for tensor in (x, values, indices))
    if values.dim() < x.dim():
        values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
    if values.numel():
        # Through a list, because CPU cannot gather uint16/32/64.
        positions = torch.arange(x.numel()).view(x.shape).gather(dim, indices)
        selected = x.flatten().tolist()
        selected = torch.tensor([selected[i] for i in positions.flatten().tolist()], dtype=x.dtype)
        torch.testing.assert_close(selected, values.flatten(), rtol=0, atol=0, equal_nan=True)
        assert positions.unique().numel() == positions.numel(), "an index is repeated"


def any_index_of_a_tie(dim_position):
    """For operators that return values and indices, along the last dimension by default."""

    def wrap(function):
        def checked(*args, **kwargs):
            x = args[0].to("cpu", copy=True)
            result = function(*args, **kwargs)
            if isinstance(result, tuple) and not kwargs.get("stable"):
                dim = args[dim_position] if len(args) > dim_position else kwargs.get("dim", -1)
                values, indices = result
                assert_indices_select(x, dim, values, indices)
                indices.zero_()
                # topk(x, k, dim, largest, sorted)
                if not (args[4] if len(args) > 4 else kwargs.get("sorted", True)):
                    values.copy_(values.cpu().sort(dim).values)
            return result

        return checked

    return wrap


def any_order_of_ties(function):
    def checked(x, *args, **kwargs):
        indices = function(x, *args, **kwargs)
        options = dict(zip(["dim", "descending"], args, strict=False)) | kwargs
        if not options.get("stable"):
            dim = options.get("dim", -1)
            values = x.cpu().sort(dim, options.get("descending", False)).values
            assert_indices_select(x, dim, values, indices)
            indices.zero_()
        return indices

    return checked


def nan_has_no_rank(function):
    """With NaN the call must still pick only values of its input; then it is compared without."""

    def checked(x, *args, **kwargs):
        if x.isnan().any() and (kwargs.get("dim") is not None or "sorted" not in kwargs):
            plain = {key: value for key, value in kwargs.items() if key != "out"}
            picked = tensors_in(function(x, *args, **plain))[0].cpu()
            assert torch.isin(picked[~picked.isnan()], x.cpu()).all()
            x = x.nan_to_num(0)
        return function(x, *args, **kwargs)

    return checked


def any_branch_of_the_logarithm(function):
    def checked(*args, **kwargs):
        result = function(*args, **kwargs)
        phase = result.detach().imag
        phase.copy_(phase.cpu().double().add(math.pi).remainder(2 * math.pi) - math.pi)
        return result

    return checked


def any_unbounded_mean(spread_position):
    """For operators whose second result is a mean."""

    def wrap(function):
        def checked(*args, **kwargs):
            results = list(function(*args, **kwargs))
            is_open = results[spread_position].isnan() & ~results[1].isfinite()
            if is_open.any():
                results[1] = results[1].masked_fill(is_open, 0)
            return results

        return checked

    return wrap


def any_of_the_scattered_values(function):
    def checked(x, dim, index, source, **kwargs):
        result = function(x, dim, index, source, **kwargs)
        if torch.is_tensor(source) and "reduce" not in kwargs and index.numel() > 1:
            index = index.cpu().long()
            targets = torch.arange(x.numel()).view(x.shape).gather(dim, index).flatten()
            offered = source.cpu()[tuple(map(slice, index.shape))].flatten().tolist()
            candidates = {}
            for target, value in zip(targets.tolist(), offered, strict=True):
                candidates.setdefault(target, []).append(repr(value))
            values = result.cpu().flatten().tolist()
            for target, allowed in candidates.items():
                if len(allowed) > 1:
                    assert repr(values[target]) in allowed
                    values[target] = 0
            result.copy_(torch.tensor(values, dtype=result.dtype).view(result.shape))
        return result

    return checked


def any_infinity_on_overflow(function):
    """Finite operands must overflow in the same elements, but to any infinite complex number."""

    def checked(*args, **kwargs):
        are_finite = [torch.as_tensor(x).cpu().isfinite() for x in args]
        result = function(*args, **kwargs)
        overflowed = functools.reduce(torch.logical_and, are_finite, ~result.cpu().isfinite())
        if overflowed.any():
            result.copy_(result.cpu().masked_fill(overflowed, torch.inf))
        return result

    return checked


def any_imaginary_part_of_an_infinite_variance(function):
    def checked(*args, **kwargs):
        result = function(*args, **kwargs)
        diagonal = torch.atleast_2d(result.detach()).diagonal()
        variances = diagonal.cpu()
        if variances.real.isinf().any():
            diagonal.copy_(torch.where(variances.real.isinf(), variances.real, variances))
        return result

    return checked


def cpu_writes_a_contiguous_out(function):
    def checked(*args, **kwargs):
        out = kwargs.get("out")
        if not any(x.is_cpu and not x.is_contiguous() for x in tensors_in(out)):
            return function(*args, **kwargs)
        if torch.is_tensor(out):
            return out.copy_(function(*args, **kwargs | {"out": out.contiguous()}))
        results = function(*args, **kwargs | {"out": tuple(x.contiguous() for x in out)})
        return type(results)(map(torch.Tensor.copy_, out, results))

    return checked


def overlaps_itself(x):
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return 0 < span < x.numel()


def with_copies_at(*positions, when):
    """Replaces those of these arguments that `when(argument, options)` picks with copies."""

    def wrap(function):
        def checked(*args, **kwargs):
            args = [
                x.clone() if i in positions and torch.is_tensor(x) and when(x, kwargs) else x
                for i, x in enumerate(args)
            ]
            return function(*args, **kwargs)

        return checked

    return wrap


def without_overlap_at(*positions):
    return with_copies_at(*positions, when=lambda x, _: overlaps_itself(x))


def is_under_cpus_out(x, options):
    return x.is_cpu and "out" in options and storage_id(x) == storage_id(options["out"])


def rounded_from_float64(function):
    """CPU's float64 result, rounded, stands in for the kernel that it lacks."""

    def checked(x, *args, **kwargs):
        call = on_cpu(function, (x, *args), kwargs)
        exact = call.retyped({x.dtype: torch.float64}).run("cpu").clamp(min=0)
        expected = exact.round().to(x.dtype)
        if x.is_cpu:
            return expected
        result = function(x, *args, **kwargs)
        assert (result.cpu().double() - exact).abs().le(0.5 + 1e-9).all()
        return result.copy_(expected)

    return checked


def with_wider_dtype_on_cpu(dtypes):
    """The device's result must be that of CPU in the wider dtype, converted back."""

    def wrap(function):
        def checked(x, *args, **kwargs):
            if not x.is_cpu:
                return function(x, *args, **kwargs)
            wide = Call(function, (x, *args), {}).retyped(dtypes)
            result = function(*wide.args, **kwargs)
            return result.to(x.dtype) if result.is_floating_point() else result

        return checked

    return wrap


def mpmath_decides(exact):
    """An element that is not close to CPU's must be close to the exact result."""

    def wrap(function):
        def checked(x, **kwargs):
            if x.is_cpu:
                return function(x, **kwargs)
            points = x.cpu()
            cpu, result = function(points), function(x, **kwargs)
            differs = differing(result.cpu(), cpu, *Match.CLOSE.value.bounds(cpu.dtype))
            with mpmath.workdps(30):
                expected = [float(exact(point)) for point in points[differs].tolist()]
            torch.testing.assert_close(result.cpu()[differs], cpu.new_tensor(expected))
            return result.copy_(cpu.where(differs, result.cpu()))

        return checked

    return wrap


def zero_where_all_terms_vanish(function):
    """For zeta, whose terms are (q + k) ** -x."""

    def checked(x, q, **kwargs):
        power, first = (torch.as_tensor(each).cpu().double() for each in (x, q))
        vanishes = (power > 1) & (first > 1) & (first.pow(1 - power) == 0)
        vanishes &= first.isfinite() & (power.isfinite() | (first < 2**53))
        result = function(x, q, **kwargs)
        if result.is_cpu:
            return result.masked_fill_(vanishes, 0)
        return result

    return checked


def nan_gives_nan(function):
    """For a polynomial of some degree."""

    def checked(x, degree, **kwargs):
        is_nan, steps = torch.as_tensor(x).cpu().isnan(), torch.as_tensor(degree).cpu().double()
        result = function(x, degree, **kwargs)
        if result.is_cpu:
            result.masked_fill_(is_nan & (steps >= 2) & (steps < 2**63), math.nan)
        return result

    return checked


def limits_for_extreme_shapes(is_upper):
    """The lower incomplete gamma tends to 1 for a tiny shape, and to 0 for a huge one."""

    def wrap(function):
        def checked(a, x, **kwargs):
            shape, point = (torch.as_tensor(each).cpu().double() for each in (a, x))
            result = function(a, x, **kwargs)
            if result.is_cpu:
                is_usual = (point > 0) & (point < 1e30)
                result.masked_fill_(is_usual & (shape > 0) & (shape < 1e-37), not is_upper)
                result.masked_fill_(is_usual & (shape > 1e37) & shape.isfinite(), is_upper)
            return result

        return checked

    return wrap


def any_nonfinite_in_bicubic(function):
    def checked(x, grid, mode, *args):
        result = function(x, grid, mode, *args)
        return result.where(result.isfinite(), math.nan) if mode == 2 else result

    return checked
