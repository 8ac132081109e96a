"""The results, or parts of them, that have no single right answer.

Each rule takes the call's original inputs and both sides' results, all on CPU. It replaces in
`expected` what the device may choose freely, and says why if there was anything.
"""

from collections.abc import Callable
from typing import Any

import torch

from torch_ext.testing.difference import differing, is_inexact
from torch_ext.testing.operators import Call

Rule = Callable[[Call, list[Any], list[Any]], str | None]

_TIES = "has ties"


def _same_form(actual: Any, expected: Any) -> bool:
    if not (isinstance(actual, torch.Tensor) and isinstance(expected, torch.Tensor)):
        return False
    return (actual.dtype, actual.shape) == (expected.dtype, expected.shape)


def _accept_indices(source: torch.Tensor, dim: int, actual: list[Any], expected: list[Any]) -> bool:
    """Accepts other indices where they select the right values, and says whether it did."""
    indices = actual[1]
    if torch.equal(indices, expected[1]):
        return False
    shape = list(source.shape)
    shape[dim] = -1
    inside = indices.clamp(0, source.shape[dim] - 1)
    selected = source.gather(dim, inside.reshape(shape)).reshape(indices.shape)
    is_right = (inside == indices) & ~differing(selected, expected[0], 0, 0)
    expected[1] = torch.where(is_right, indices, expected[1])
    return True


def _selection(call: Call, actual: list[Any], expected: list[Any]) -> str | None:
    if len(actual) < 2 or not call.args[0].dim():
        return None
    return _TIES if _accept_indices(call.args[0], call.argument("dim"), actual, expected) else None


def _has_equal_neighbours(values: torch.Tensor, dim: int) -> bool:
    values = values.movedim(dim, -1)
    return not differing(values[..., 1:], values[..., :-1], 0, 0).all()


def _ordering(call: Call, actual: list[Any], expected: list[Any]) -> str | None:
    source, dim = call.args[0], call.argument("dim")
    if call.argument("stable") or not source.dim() or not actual[1].numel():
        return None
    if call.argument("sorted") is False:
        for results in (actual, expected):
            values, order = results[0].sort(dim)
            results[:] = values, results[1].gather(dim, order)
    ranked = expected[0]
    if call.operator.family == "topk":
        # The first value that is left out can tie too.
        count = min(call.argument("k") + 1, source.shape[dim])
        ranked = source.topk(count, dim, call.argument("largest")).values
    if not _has_equal_neighbours(ranked, dim):
        return None
    if not _has_equal_neighbours(actual[1].sort(dim).values, dim):
        _accept_indices(source, dim, actual, expected)
    return _TIES


def _pooling(call: Call, actual: list[Any], expected: list[Any]) -> str | None:
    planes = call.args[0].flatten(-3 if "3d" in call.operator.family else -2)
    return _TIES if _accept_indices(planes, -1, actual, expected) else None


def _accept_where(free: torch.Tensor, actual: list[Any], expected: list[Any]) -> bool:
    if not free.any():
        return False
    expected[0] = torch.where(free, actual[0], expected[0])
    return True


def _scattering(call: Call, actual: list[Any], expected: list[Any]) -> str | None:
    """Of several writes to one element, any may be the last."""
    if call.argument("accumulate") or call.argument("reduce") or "value" in call.given():
        return None
    if not differing(actual[0], expected[0], 0, 0).any():
        return None
    writes = torch.zeros_like(expected[0], dtype=torch.int64)
    one, index = writes.new_ones(()), call.argument("index")
    match call.operator.family:
        case "scatter":
            writes.scatter_add_(call.argument("dim"), index, one.expand(index.shape))
        case "index_copy":
            writes.index_add_(
                call.argument("dim"), index, one.expand(call.argument("source").shape)
            )
        case "put":
            writes.put_(index, one.expand(index.shape), accumulate=True)
        case _:
            torch.ops.aten.index_put_(writes, call.argument("indices"), one, True)
    return "writes an element twice" if _accept_where(writes > 1, actual, expected) else None


def _casting(call: Call, actual: list[Any], expected: list[Any]) -> str | None:
    source, dtype = call.args[call.operator.family == "copy"], expected[0].dtype
    if is_inexact(dtype) or dtype == torch.bool or not torch.is_tensor(source):
        return None
    if not source.is_floating_point() or torch.equal(actual[0], expected[0]):
        return None
    limits, whole = torch.iinfo(dtype), source.double().trunc()
    fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
    return "casts a value that does not fit" if _accept_where(~fits, actual, expected) else None


def _free(reason: str | None, *positions: int) -> Rule:
    def rule(call: Call, actual: list[Any], expected: list[Any]) -> str | None:
        for position in positions:
            if position < len(expected):
                expected[position] = actual[position]
        return reason

    return rule


def _saved_for_backward(call: Call, actual: list[Any], expected: list[Any]) -> None:
    """Each backend has its own form for the results after the first."""
    for position in range(1, len(expected)):
        if not _same_form(actual[position], expected[position]):
            expected[position] = actual[position]


def _masked_gradients(call: Call, actual: list[Any], expected: list[Any]) -> None:
    for position, is_wanted in enumerate(call.argument("output_mask")):
        if not is_wanted:
            expected[position] = actual[position]


_FACTORS = "has factors that are not unique"
_RULES: dict[str, Rule] = {
    name: rule
    for names, rule in {
        "topk sort": _ordering,
        "kthvalue median nanmedian mode cummax cummin": _selection,
        "max_pool2d_with_indices adaptive_max_pool2d fractional_max_pool2d": _pooling,
        "max_pool3d_with_indices adaptive_max_pool3d fractional_max_pool3d": _pooling,
        "scatter index_copy put index_put _index_put_impl _unsafe_index_put": _scattering,
        "_to_copy copy": _casting,
        "_linalg_svd": _free(_FACTORS, 0, 2),
        "_linalg_eigh": _free(_FACTORS, 1),
        "linalg_eig linalg_eigvals _linalg_eigvals linalg_qr geqrf": _free(_FACTORS, 0, 1),
        "linalg_lu linalg_lu_factor_ex linalg_ldl_factor_ex": _free(_FACTORS, 0, 1, 2),
        # Work space, which only the operator's own backward reads.
        "_linalg_det _linalg_solve_ex": _free(None, 1, 2),
        "_linalg_slogdet": _free(None, 2, 3),
        "linalg_lstsq _embedding_bag _embedding_bag_forward_only": _free(None, 1, 2, 3),
        "log_sigmoid_forward _ctc_loss": _free(None, 1),
        "mkldnn_rnn_layer": _free(None, 3),
    }.items()
    for name in names.split()
}
_NORMS = ("batch_norm", "layer_norm", "group_norm", "rms_norm", "_weight_norm_interface")


def accept_free_choices(
    family: str, original: Callable[[], Call], actual: list[Any], expected: list[Any]
) -> str | None:
    if rule := _RULES.get(family):
        # A result of the wrong form is reported as that.
        needs_forms = rule in (_ordering, _selection, _pooling, _scattering, _casting)
        if needs_forms and not all(map(_same_form, actual, expected)):
            return None
        return rule(original(), actual, expected)
    if len(expected) > 1 and "backward" in family:
        if (call := original()).argument("output_mask"):
            _masked_gradients(call, actual, expected)
    elif len(expected) > 1 and any(norm in family for norm in _NORMS):
        _saved_for_backward(original(), actual, expected)
    return None
