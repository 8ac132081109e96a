"""What the sweep measures: expressions over the tensors of inputs.py, in several forms."""

import itertools

from torch_ext.bench.harness.case import Case
from torch_ext.bench.sweep.inputs import SHAPES

DTYPES = ["float32", "bfloat16", "float16", "uint8", "int64"]

# Their kernels differ only in arithmetic, so one shape is enough.
_UNARY = """abs acos asin asinh atan bitwise_not ceil cos cosh digamma erf erfc erfinv exp exp2
    expm1 floor frac i0 isfinite isnan lgamma log log10 log1p log2 logical_not logit nan_to_num neg
    reciprocal relu round rsqrt sigmoid sign signbit sin sinc sinh sqrt square tan tanh trunc
    special.entr special.erfcx special.i1 special.log_ndtr special.ndtri"""
_ACTIVATIONS = """celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish
    relu6 selu silu softplus softshrink softsign"""
_BINARY = """add atan2 bitwise_and bitwise_left_shift bitwise_xor copysign div eq floor_divide fmax
    fmod gcd heaviside hypot isclose lcm logaddexp logical_and lt maximum mul nextafter pow
    remainder xlogy"""
_MATH = [
    *(f"torch.{name}(x)" for name in _UNARY.split()),
    *(f"F.{name}(signed)" for name in _ACTIVATIONS.split()),
    *(f"torch.{name}(x, y)" for name in _BINARY.split()),
    *("x.lerp(y, 0.3)", "x.addcmul(x, y)", "x.clamp(1, 2)", "x * 900 % 7", "x * 900 // 7"),
    *(f"x.to(torch.{name}, copy=True)" for name in ("float", "half", "long", "bool", "uint8")),
    *("torch.rand_like(x)", "torch.randn_like(x)", "torch.randint_like(x, 9)", "F.dropout(x)"),
]

_ALONG = """x.sum(D) x.amax(D) x.mean(D) x.argmax(D) x.max(D)[0] x.any(D) x.var(D) x.norm(dim=D)
    x.logsumexp(D) x.count_nonzero(D) x.softmax(D) x.log_softmax(D) x.cumsum(D) x.cummax(D)[0]
    x.sort(D)[0] x.topk(2,D)[0] x.median(D)[0] x.kthvalue(2,D)[0] x.flip(D) x.roll(1,D) x.diff(1,D)
    torch.cat([x,y],D) torch.stack([x,y],D) x.repeat_interleave(2,D) x.index_select(D,order[D])
    x.index_add(D,order[D],y) x.index_copy(D,order[D],y) x.index_fill(D,order[D][:2],1)
    x.gather(D,places[D]) x.scatter_add(D,places[D],y) x.scatter_reduce(D,places[D],y,"amax")
    x*y.narrow(D,0,1) F.normalize(x,dim=D)"""
_SHAPED = [
    *(each.replace("D", dim) for each in _ALONG.split() for dim in ("0", "1")),
    *("x + y", "x.exp()", "x.clone()", "x.mT.contiguous()", "x + y.contiguous()", "x.tril()"),
    *("x.sum()", "x.max()", "x.argmin()", "x.median()", "x.unique()", "x.nonzero()", "x.equal(y)"),
    *("x[mask]", "x.masked_fill(mask, 1)", "torch.where(mask, x, y)", "x[order[0]]", "x[::2] + 1"),
    *(
        "x.masked_scatter(mask, y)",
        "x.repeat(2, 1, 1, 1)",
        "F.pad(x, (1, 1))",
        "x.float().histc(16)",
    ),
    *("F.layer_norm(x, x.shape[-1:])", "F.rms_norm(x, x.shape[-1:])", "F.mse_loss(x, y)"),
    *("F.group_norm(x, 1)", "F.batch_norm(x, None, None, training=True)"),
    *("F.cosine_similarity(x, y)", "F.cross_entropy(x, places[1].select(1, 0))"),
]

_TABLE = [
    *("table[few]", "F.embedding(few, table)", "F.embedding(many, table)", "table.take(many)"),
    *("table.index_add_(0, few, rows)", "table.index_copy_(0, few, rows)"),
    *("table.index_put_((few,), rows, accumulate=True)", "table.index_put_((few,), rows[0, 0])"),
    *("table.index_fill_(0, few, 1)", "table.put_(few, rows[:, 0], accumulate=True)"),
    'table.scatter_reduce_(0, few[:, None].expand_as(rows), rows, "amax")',
    *("table.__setitem__(few, 1) or table", "table.view(-1).__setitem__(many, 1) or table"),
    *("table[7].sum()", "table.equal(other_table)", "table.view(-1, 5000)[:50].unique(dim=0)"),
    *("torch.randperm(1 << 20, device=table.device)", "many.repeat_interleave(many % 4)"),
    *("many.bincount()", "torch.isin(many, few)", "torch.searchsorted(many.sort()[0], many)"),
    *("F.one_hot(many % 64, 64)", "torch.multinomial(table.view(-1, 50_000)[:4].abs(), 1)"),
]

_SMALL_TENSORS = [
    *("torch.stack(small)", "torch.cat(small)", "torch.stack(small, 1)", "sum(small)"),
    *("pad_sequence(ragged)", "[each * 2 for each in small]", "torch._foreach_mul(small, 2)"),
    *("torch._foreach_norm(small)", "clip_grad_norm_(parameters, 1e9)"),
]


def _cases(kind: str, expressions: list[str], shapes: list[str], dtypes: list[str]) -> list[Case]:
    return [
        Case(f"{expression} {shape} {dtype}".lower(), kind, f"{shape} {dtype} {expression}")
        for shape, dtype, expression in itertools.product(shapes, dtypes, expressions)
    ]


CASES = [
    *_cases("math", _MATH, ["square"], DTYPES),
    *_cases("shapes", _SHAPED, list(SHAPES), ["float32"]),
    *_cases("dtypes", _SHAPED, ["square"], ["bfloat16", "uint8"]),
    *_cases("table", _TABLE, ["square"], ["float32", "bfloat16"]),
    *_cases("small", _SMALL_TENSORS, ["square"], ["float32"]),
]
