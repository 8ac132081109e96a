"""Checks, like those of opinfo_checks.py, for transforms and factorizations."""

import dataclasses
import re

import torch
from harness import DEVICE
from matrices import assert_is_eig, assert_is_eigh, assert_is_svd
from opinfo_checks import WIDEST, error_of, in_float64, on_cpu
from processes import ON_SIMULATOR

from torch_ext.opinfo import tensors_in


def is_to_check(a):
    return a.device.type == DEVICE and bool(a.isfinite().all())


def as_exact_as_cpu_on_the_whole(function):
    """Rounding errors spread from a result's large elements to its small ones. So our largest one
    may be 4 times CPU's, or 8 epsilon of the largest element; in a half type 2, of at least 1."""

    def checked(*args, **kwargs):
        call = on_cpu(function, args, kwargs)
        results = function(*args, **kwargs)
        references = tensors_in(call.run("cpu")), tensors_in(in_float64(call))
        for result, cpu, exact in zip(tensors_in(results), *references, strict=True):
            if result.device.type == DEVICE and result.dtype in WIDEST and result.numel():
                ours, cpu, exact = result.detach().cpu(), cpu.detach(), exact.detach()
                is_finite = cpu.isfinite()
                our_error, cpu_error, largest = (
                    x.where(is_finite, 0).max()
                    for x in (error_of(ours, exact), error_of(cpu, exact), exact.abs())
                )
                roundings = 2 * max(largest, 1) if cpu.itemsize == 2 else 8 * largest
                bound = max(4 * cpu_error, roundings * torch.finfo(cpu.dtype).eps)
                assert our_error <= bound, f"{our_error:.3g} from float64, and CPU {cpu_error:.3g}"
                result.detach().copy_(cpu.where(is_finite, ours))
        return results

    return checked


def any_spoilt_spectrum(function):
    """What depends on an element that is not finite must not be finite. Whether it is NaN, and what
    becomes of the terms whose root of unity is 0 in one part, is up to the algorithm."""

    def checked(x, *args, **kwargs):
        if x.is_cpu or bool(x.isfinite().all()):
            return function(x, *args, **kwargs)
        call = on_cpu(function, (x, *args), kwargs)
        result, cpu = function(x, *args, **kwargs), call.run("cpu")
        probe = torch.rand(x.shape, dtype=x.dtype).add(1).masked_fill(x.cpu().isfinite(), 0)
        depends = function(probe, *call.args[1:], **call.kwargs).abs() > 1e-3
        is_finite = result.cpu().isfinite()
        assert not (is_finite & depends).any()
        return result.copy_(result.cpu().where(is_finite & cpu.isfinite(), cpu))

    return checked


def works_where_mkl_refuses(function):
    """The result must then have the meta device's shape. test_fft.py looks at such values."""

    def checked(*args, **kwargs):
        call = on_cpu(function, args, kwargs)
        if call.args[0].numel() and call.args[0].dim() <= 7:
            return function(*args, **kwargs)
        try:
            call.run("cpu")
        except RuntimeError as error:
            if "MKL FFT error" in str(error):
                if not args[0].is_cpu:
                    on_meta = call.map(lambda x: x.to("meta"))
                    expected = function(*on_meta.args, **on_meta.kwargs)
                    assert function(*args, **kwargs).shape == expected.shape
                return None
        return function(*args, **kwargs)

    return checked


def cpu_finds_the_rank_by_svd(function):
    def checked(a, b, **kwargs):
        results = function(a, b, **kwargs)
        if a.is_cpu and kwargs.get("driver") == "gelsy":
            found = tensors_in(function(a, b, driver="gelsd"))
            for result, better in list(zip(tensors_in(results), found, strict=True))[::2]:
                result.detach().copy_(better)
        return results

    return checked


def any_singular_member(function):
    """The error may name any matrix of the batch that lacks rank."""

    def checked(a, *args, **kwargs):
        try:
            return function(a, *args, **kwargs)
        except torch.linalg.LinAlgError as error:
            if not (named := re.search(r"\(Batch element (\d+)\)", str(error))):
                raise
            matrix = a.detach().cpu().flatten(0, -3)[int(named[1])]
            assert torch.linalg.matrix_rank(matrix) < len(matrix)
            raise torch.linalg.LinAlgError(str(error).replace(named[0], "")) from error

    return checked


def spoilt_in_any_way_on_cuda(finds_harm):
    """Where this finds harm in an input, an error and a result that is not finite count alike."""

    def check(function):
        def checked(*args, **kwargs):
            if not ON_SIMULATOR or not any(finds_harm(x).any() for x in tensors_in(args)):
                return function(*args, **kwargs)
            try:
                results = function(*args, **kwargs)
            except RuntimeError as error:
                if not re.search("failed to converge|Unknown error code", str(error)):
                    raise
                return None
            return results if all(x.isfinite().all() for x in tensors_in(results)) else None

        return checked

    return check


def any_eigenvectors(function):
    def checked(a, *args, **kwargs):
        before = a.detach().clone()
        values, vectors = results = function(a, *args, **kwargs)
        if is_to_check(before) and values.is_complex():
            assert_is_eig(before, values, vectors)
        elif is_to_check(before):
            half = before.cpu().mH if "U" in (*args, kwargs.get("UPLO")) else before.cpu()
            whole = half.tril(-1) + half.tril(-1).mH + half.diagonal(0, -2, -1).real.diag_embed()
            assert_is_eigh(whole, values, vectors)
        vectors.detach().zero_()
        return results

    return checked


def any_singular_vectors(function):
    def checked(a, *args, **kwargs):
        before = a.detach().clone()
        u, values, third = results = function(a, *args, **kwargs)
        if is_to_check(before):
            gives_v = type(results).__name__.removesuffix("_out") == "svd"
            assert_is_svd(before, u, values, third.mH if gives_v else third)
        u.detach().zero_()
        third.detach().zero_()
        return results

    return checked


def without_free_phases(name, call):
    """The call whose results, and so its gradients, are the same for all right factors."""

    def of_eigenvectors(*args, **kwargs):
        values, vectors = call.function(*args, **kwargs)
        return values, vectors * vectors.conj()

    def of_singular_vectors(*args, **kwargs):
        u, values, third = call.function(*args, **kwargs)
        count = values.shape[-1]
        u, vh = u[..., :count], (third.mH if name == "svd" else third)[..., :count, :]
        return values, u * u.conj(), u @ vh

    if name in ("linalg.eig", "linalg.eigh"):
        return dataclasses.replace(call, function=of_eigenvectors)
    if name in ("linalg.svd", "svd"):
        return dataclasses.replace(call, function=of_singular_vectors)
    return call
