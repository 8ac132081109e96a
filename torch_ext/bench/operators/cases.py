"""What is measured. Each case is source text, which a worker process or TorchScript can compile.

It is an expression over the tensors of inputs.py, their size `n` and `device`.
"""

import enum

from torch_ext.bench.harness.case import Case


class Kind(enum.StrEnum):
    SINGLE = "single"
    MIN_DIM = "min(dim)"
    CHAIN = "chain"
    MATH = "math"
    SCAN = "scan"
    GATHER = "gather"
    SCATTER = "scatter"
    SORT = "sort"
    MATMUL = "matmul"
    RANDOM = "random"
    WORKLOAD = "workload"
    VARIANT = "variant"
    STREAM = "stream"
    SMALL = "small"


_SINGLES = {
    "neg": "torch.negative(x)",
    "abs": "x.abs()",
    "exp": "x.exp()",
    "log": "y.log()",
    "sqrt": "y.sqrt()",
    "sin": "x.sin()",
    "cos": "x.cos()",
    "tanh": "x.tanh()",
    "sigmoid": "x.sigmoid()",
    "relu": "x.relu()",
    "isfinite": "x.isfinite()",
    "isnan": "x.isnan()",
    "isinf": "x.isinf()",
    "add": "x + y",
    "sub": "x - y",
    "mul": "x * y",
    "div": "x / y",
    "pow": "y.pow(x)",
    "minimum": "torch.minimum(x, y)",
    "maximum": "torch.maximum(x, y)",
    "eq": "x == y",
    "ne": "x != y",
    "lt": "x < y",
    "le": "x <= y",
    "gt": "x > y",
    "ge": "x >= y",
    "clamp": "x.clamp(-1.0, 1.0)",
    "where": "torch.where(mask, x, y)",
    "linspace": "torch.linspace(-1.0, 3.0, n, device=device)",
    "arange": "torch.arange(n, dtype=torch.float32, device=device)",
    "fill": "out.fill_(1.5)",
    "min": "x.min()",
    "max": "x.max()",
    "amin": "x.amin(0)",
    "amax": "x.amax(1)",
    "argmin": "x.argmin()",
    "argmax": "x.argmax(1)",
    "sum": "y.sum()",
    "mean": "y.mean(0)",
    "max_dim1": "x.max(1)",
}
_MIN_DIMS = {"min_dim0": "x.min(0)", "min_dim1": "x.min(1)"}
# The number in a name is how many operators the chain has.
_CHAINS = {
    "gelu_9": "0.5 * x * (1 + (0.79788456 * (x + 0.044715 * x * x * x)).tanh())",
    "polynomial_10": "((((0.1 * x + 0.2) * x - 0.3) * x + 0.4) * x - 0.5) * x + 0.6",
    "adam_step_12": (
        "z - 0.01 * (0.9 * z + 0.1 * x) / ((0.999 * y + 0.001 * x * x).sqrt() + 1e-8)"
    ),
    "gate_8": "torch.where(x > z, torch.minimum(-x, x * x + 1), (y * z).sigmoid())",
    "loss_mean_9": "(0.5 * ((x - z) * (x - z) / y + y.log())).abs().mean()",
}

# Sums whose order is open add up `whole`, which makes them exact.
_OTHER_KERNELS = {
    Kind.MATH: {
        "var": "x.var(1)",
        "softmax": "x.softmax(1)",
        "erfinv": "unit.erfinv()",
        "complex_mul": "c * c",
    },
    Kind.SCAN: {
        "cumsum_flat": "y.view(-1).cumsum(0)",
        "cumsum_rows": "y.cumsum(1)",
        "cumsum_columns": "y.cumsum(0)",
        "cummax": "x.cummax(1)",
        "nonzero": "mask.nonzero()",
        "masked_select": "x.masked_select(mask)",
    },
    Kind.GATHER: {
        "index_select": "x.index_select(0, rows)",
        "gather": "x.gather(1, columns)",
        "index": "x.view(-1)[shuffled]",
        "cat": "torch.cat([x, y], 1)",
        "searchsorted": "torch.searchsorted(edges, x)",
    },
    Kind.SCATTER: {
        "scatter_add": "whole.scatter_add(1, columns, whole)",
        "index_add": "whole.index_add(0, rows, whole)",
        "index_put": "out.view(-1).index_put_((shuffled,), x.view(-1))",
        "bincount": "columns.view(-1).bincount()",
        "histc": "whole.histc(64, -4, 4)",
    },
    Kind.SORT: {
        "sort_flat": "x.view(-1).sort(stable=True)",
        "sort_rows": "x.sort(stable=True)",
        "topk": "x.topk(8).values",
        "median": "x.median(1).values",
        "unique": "columns.unique()",
    },
    # The work is 512 and 16 multiplications for each element, at every size.
    Kind.MATMUL: {"matmul": "whole[:512] @ whole.T", "matmul_int64": "columns[:16] @ columns.T"},
    Kind.RANDOM: {"rand": "torch.rand(n, device=device)", "randn": "torch.randn(n, device=device)"},
}


_WORKLOADS = {
    "black_scholes": "black_scholes(y, strike, years)",
    "haversine": "haversine(lat1, lon1, lat2, lon2)",
    "polynomial": "polynomial(x)",
    "tanh_gelu": "tanh_gelu(x)",
    "softmax_by_hand": "softmax(x)",
    "layer_norm_by_hand": "layer_norm(x, weight, bias)",
    "adam_step": "adam_step(parameter, x, first, second)",
    "heat_stencil": "heat_step(y)",
    "nearest_neighbour": "nearest_neighbour(points, others)",
    "monte_carlo_pi": "monte_carlo_pi(n, device)",
    "huber_loss": "huber_loss(x, z)",
    "row_cosine": "row_cosine(y, strike)",
    "weighted_columns": "weighted_columns(whole, row_weight)",
    "masked_mean": "masked_mean(y, mask)",
    "box_overlap": "box_overlap(boxes, other_boxes)",
    "quantize": "quantize(x)",
    "normalize_image": "normalize_image(pixels, channel_mean, channel_spread)",
    "game_of_life": "game_of_life(cells)",
    "rotary_embedding": "rotary_embedding(x, cosines, sines)",
    "hash_buckets": "hash_buckets(keys)",
}
# So little arithmetic that memory is the limit.
_STREAMS = {"scale_4": "(x * 2 + 1).abs() - 3", "blend_4": "x * 0.25 + z * 0.75 - 1"}
_TEN_OPERATORS = "(((x * 2 + y).abs().sqrt() - z * x).relu() / y).neg().sum().item()"

# An operator of each kind of kernel. inputs.py makes `a` and `b` as [N, 64, 64, 64], in the dtype
# and the layout that their names end with. They hold small whole numbers, so sums are exact.
_VARIED = {
    "neg": "-{a}",
    "add": "{a} + {b}",
    "add_to_contiguous": "{a} + {contiguous}",
    "sum": "{a}.sum(1)",
    "amax": "{a}.amax(-1)",
    "cumsum": "{a}.cumsum(-1)",
    "index_select": "{a}.index_select(1, channels)",
    "index_add": "{a}.index_add(1, channels, {b})",
    "sort": "{a}.sort(stable=True)",
    "matmul": "{a} @ {contiguous}[0, 0, :, :8]",
}
_VARIANTS = [
    Case(
        f"{name}.{dtype}.{layout}",
        Kind.VARIANT,
        template.format(
            a=f"a__{dtype}__{layout}",
            b=f"b__{dtype}__{layout}",
            contiguous=f"b__{dtype}__contiguous",
        ),
        (1 << 20, 16 << 20),
    )
    for dtype in ("float32", "float16", "float64", "int64")
    for layout in ("contiguous", "transposed", "channels_last")
    for name, template in _VARIED.items()
    if (name, layout) != ("add_to_contiguous", "contiguous")
]


def _cases(tables: dict[Kind, dict[str, str]]) -> list[Case]:
    return [
        Case(name, kind, expression)
        for kind, table in tables.items()
        for name, expression in table.items()
    ]


# Those that need only `make_inputs`, and that TorchScript and torch.compile take whole.
BASIC_CASES = _cases({Kind.SINGLE: _SINGLES, Kind.MIN_DIM: _MIN_DIMS, Kind.CHAIN: _CHAINS})
KERNEL_KINDS = list(_OTHER_KERNELS)
CASES = [
    *BASIC_CASES,
    *_cases({**_OTHER_KERNELS, Kind.WORKLOAD: _WORKLOADS, Kind.STREAM: _STREAMS}),
    Case("ten_operators", Kind.SMALL, _TEN_OPERATORS, (64,)),
    *_VARIANTS,
]
