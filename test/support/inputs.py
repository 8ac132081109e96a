"""The CPU tensors that tests start from: dtypes, values, layouts and out= arguments."""

import math

import torch

HALVES = [torch.float16, torch.bfloat16]
FLOATS = [*HALVES, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
# CPU lacks most kernels for these, so test_unsigned.py covers them against NumPy.
WIDE_UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
COMPLEX = [torch.complex64, torch.complex128]
CPU_DTYPES = [torch.bool, *INTEGERS, *FLOATS]
ALL_DTYPES = [*CPU_DTYPES, *WIDE_UNSIGNED]
# One for each element size, which decides how many lanes a vector has.
ONE_DTYPE_PER_WIDTH = [torch.int8, torch.float16, torch.float32, torch.int64]

# Either side of a vector, a warp, a block of 64, a thread block and a tile; then many of each.
BOUNDARY_SIZES = [
    *(edge + step for edge in (4, 8, 16, 32, 64, 256, 1024, 4096) for step in (-1, 0, 1)),
    1,
    70_001,
]


def sample(shape, dtype=torch.float32, seed=0):
    """Ordinary values, of both signs where the dtype has them."""
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point or dtype.is_complex:
        widest = torch.complex128 if dtype.is_complex else torch.float64
        return (3 * torch.randn(shape, dtype=widest, generator=generator)).to(dtype)
    low = -100 if dtype.is_signed else 0
    high = 2 if dtype == torch.bool else 100
    return torch.randint(low, high, shape, generator=generator).to(dtype)


def positive(shape, dtype=torch.float32, seed=0):
    """Small values from 1 up: safe as divisors, and their sums do not cancel."""
    generator = torch.Generator().manual_seed(seed)
    return (1 + 4 * torch.rand(shape, dtype=torch.float64, generator=generator)).to(dtype)


def small_integers(shape, dtype=torch.float32, seed=0):
    """Five distinct values: ties abound, and a short sum is exact in any order."""
    generator = torch.Generator().manual_seed(seed)
    low = -2 if dtype.is_signed else 0
    return torch.randint(low, low + 5, shape, generator=generator).to(dtype)


def special_values(dtype):
    """The values of a dtype at which formulas tend to go wrong."""
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        subnormals = [info.tiny * info.eps, info.tiny / 2]
        magnitudes = [0, *subnormals, info.tiny, info.eps, 0.5, 1, 2, 3, 20.5, 100, 1000, info.max]
        values = torch.tensor([*magnitudes, math.inf], dtype=dtype)
        return torch.cat([values, -values, torch.tensor([math.nan], dtype=dtype)])
    info = torch.iinfo(dtype)
    # float32 and float64 stop holding every integer at 2**24 and 2**53.
    magnitudes = [0, 1, 2, 3, 7, 2**24 + 1, 2**53, 2**53 + 1, info.max // 2 + 1, info.max - 1]
    values = {info.min, info.max, *magnitudes, *(-value for value in magnitudes)}
    return torch.tensor(sorted(v for v in values if info.min <= v <= info.max), dtype=dtype)


def all_pairs(left, right):
    """Two contiguous vectors that pair each left value with each right value."""
    return left.repeat(len(right), 1).T.flatten(), right.repeat(len(left))


SHAPE = (3, 4, 5, 6)

# Each layout is the shape of a contiguous base, and the view to take of it.
LAYOUTS_OF_SHAPE = {
    "contiguous": (SHAPE, lambda base: base),
    "transposed": ((3, 4, 6, 5), lambda base: base.transpose(2, 3)),
    "reversed_dims": ((6, 5, 4, 3), lambda base: base.permute(3, 2, 1, 0)),
    "channels_last": ((3, 5, 6, 4), lambda base: base.permute(0, 3, 1, 2)),
    "sliced": ((3, 9, 5, 12), lambda base: base[:, 1::2, :, ::2]),
    "padded_rows": ((3, 4, 5, 9), lambda base: base[..., 2:8]),
    "offset": ((363,), lambda base: base[1:361].view(SHAPE)),
    "expanded": ((3, 1, 5, 1), lambda base: base.expand(SHAPE)),
    "expanded_scalar": ((), lambda base: base.expand(SHAPE)),
}
LAYOUTS = {
    **LAYOUTS_OF_SHAPE,
    "zero_dim": ((), lambda base: base),
    "zero_dim_offset": ((5,), lambda base: base[3]),
    "empty": ((3, 0, 5), lambda base: base),
    "size_one_dims": ((4, 7, 3), lambda base: base[1:2, :, 2:]),
    "windows": ((40,), lambda base: base.unfold(0, 7, 3)),
    # No two dimensions can be merged.
    "eight_dims": (
        (2, 3, 2, 3, 2, 2, 3, 4),
        lambda base: base[..., 1:, ::3].permute(3, 0, 6, 2, 7, 5, 1, 4),
    ),
}
# In the others, several elements share an address.
WRITABLE_LAYOUTS = [
    name for name in LAYOUTS if name not in ("expanded", "expanded_scalar", "windows")
]


def laid_out(layout, dtype=torch.float32, seed=0, values=sample):
    base_shape, view = LAYOUTS[layout]
    return view(values(base_shape, dtype, seed))


# Each makes an out= argument for a result of the given shape and dtype.
OUTS = {
    "fitting": lambda shape, dtype: sample(shape, dtype),
    "empty": lambda shape, dtype: sample((0,), dtype),
    "zero_dim": lambda shape, dtype: sample((), dtype),
    "too_small": lambda shape, dtype: sample((2,), dtype),
    "too_large": lambda shape, dtype: sample((2, *shape, 3), dtype),
    "strided": lambda shape, dtype: sample((*shape, 3), dtype)[..., 1],
    "reversed_dims": lambda shape, dtype: sample(shape[::-1], dtype).permute(
        tuple(reversed(range(len(shape))))
    ),
    "offset": lambda shape, dtype: sample((math.prod(shape) + 2,), dtype)[1:-1].view(shape),
    "float64": lambda shape, dtype: sample(shape, torch.float64),
    "int32": lambda shape, dtype: sample(shape, torch.int32),
}
# The operator decides whether it casts to these or refuses them.
OUTS_OF_OTHER_DTYPE = ["float64", "int32"]

# Shapes and the dimension to reduce: short and long, inner and outer, with few and many results.
REDUCTION_SHAPES = [
    *(((5, length), 1) for length in (1, 2, 31, 32, 33, 64, 65, 255, 257, 1023, 1025, 4097)),
    *(((length, 5), 0) for length in (1, 2, 33, 65, 257, 1025, 4097)),
    *(((9, width), 0) for width in (1, 31, 33, 64, 65, 257, 1025, 4097)),
    ((1100, 3), 1),
    ((130, 260), 0),
    ((130, 260), 1),
    ((7, 67, 35), 1),
    ((2, 70_001), 1),
    ((70_001, 2), 0),
    ((300_007,), 0),
]
