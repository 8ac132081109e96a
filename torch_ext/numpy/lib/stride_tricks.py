"""`numpy.lib.stride_tricks`: views whose elements overlap."""

from torch import Tensor

from torch_ext.numpy._missing import module_getattr
from torch_ext.numpy._operands import ArrayLike, to_tensor
from torch_ext.numpy._shapes import Axis, ShapeLike, as_shape, integers, one_axis

__all__ = ["sliding_window_view"]
__getattr__ = module_getattr(__name__)


def sliding_window_view(
    x: ArrayLike,
    window_shape: ShapeLike,
    axis: Axis = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Tensor:
    """A view of every window. The axes within a window come last."""
    view, sizes = to_tensor(x), as_shape(window_shape)
    axes = range(view.ndim) if axis is None else [one_axis(i, view.ndim) for i in integers(axis)]
    if len(sizes) != len(axes):
        raise ValueError(f"window_shape {sizes} must have a size for each of {len(axes)} axes")
    for index, size in zip(axes, sizes, strict=True):
        if size > view.shape[index]:
            raise ValueError("window shape cannot be larger than input array shape")
        view = view.unfold(index, size, 1)
    return view
