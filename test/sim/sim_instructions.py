"""Runs single PTX instructions on arrays, and supplies awkward values to run them on."""

import itertools

import numpy as np
from sim_cuda import Kernel, map_kernel

DTYPES = {
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"{kind}{bits}": np.dtype(f"uint{bits}") for kind in "ub" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}


def ptx_module(body, parameters="", version="9.0", target="sm_90"):
    header = f".version {version}\n.target {target}\n.address_size 64"
    return f"{header}\n.visible .entry probe({parameters}) {{\n{body}\nret;\n}}".encode()


def execute(code, result_dtype, *inputs):
    """Runs code that sets the register d from a, b and c. It may use the predicate p."""
    dtypes = [np.dtype(result_dtype), *(array.dtype for array in inputs)]
    operands = dict(zip("dabc", (dtype.itemsize for dtype in dtypes), strict=False))

    def locate(name):
        return f"ld.param.u64 at, [{name}_data]; mad.wide.u32 at, i, {operands[name]}, at;"

    lines = [".reg .b32 i, x, y; .reg .b64 at; .reg .pred p;"]
    lines += [f".reg .b{max(size * 8, 16)} {name};" for name, size in operands.items()]
    lines += ["mov.u32 x, %ctaid.x; mov.u32 y, %tid.x; mad.lo.u32 i, x, 256, y;"]
    lines += ["ld.param.u32 x, [count]; setp.ge.u32 p, i, x; @p ret;"]
    for name in list(operands)[1:]:
        lines += [locate(name), f"ld.global.b{operands[name] * 8} {name}, [at];"]
    lines += [f"{code};", locate("d"), f"st.global.b{operands['d'] * 8} [at], d;"]
    parameters = [".param .u32 count", *(f".param .u64 {name}_data" for name in operands)]
    kernel = Kernel(ptx_module("\n".join(lines), ", ".join(parameters)))
    return map_kernel(kernel, result_dtype, *inputs)


def wrapped(values, dtype):
    """Python ints, reduced to an integer dtype."""
    return np.array([int(value) % 2**64 for value in values], np.uint64).astype(dtype)


def random_bits(dtype, count):
    return np.frombuffer(np.random.default_rng(0).bytes(count * np.dtype(dtype).itemsize), dtype)


def edge_values(dtype, random=12):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        special = [0, 0.5, 1, 1.5, 2.5, 3, 0.1, 1 + info.eps, info.max, info.tiny, np.inf, np.nan]
        special = np.array([*special, info.smallest_subnormal, info.tiny / 2], dtype)
        special = np.concatenate([special, -special])
    else:
        info = np.iinfo(dtype)
        special = wrapped([0, 1, 2, 7, -1, -2, -7, info.min, info.max, info.max // 2 + 1], dtype)
    return np.concatenate([special, random_bits(dtype, random)])


def combinations(*arrays):
    """Arrays that, read across, hold every combination of the given arrays' elements."""
    indices = np.array(list(itertools.product(*(range(len(array)) for array in arrays))))
    return [array[indices[:, position]] for position, array in enumerate(arrays)]


def assert_identical(actual, expected):
    """Equality that tells the two zeros apart, and no NaN from another."""
    expected = np.asarray(expected, actual.dtype)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))
