"""What `bench numpy` measures, as source text over `np` and the inputs of its worker."""

import enum

from torch_ext.bench.harness.case import Case


class Kind(enum.StrEnum):
    FUNCTIONS = "functions"
    EXPRESSIONS = "expressions"


_ELEMENTWISE = {
    "x": "negative absolute square sign exp expm1 sin cos tan arctan tanh arcsinh floor isnan",
    "y": "sqrt log log1p log10",
    "x, y": "add multiply divide floor_divide mod hypot arctan2 logaddexp maximum heaviside",
}
_REDUCTIONS = "sum mean std amax ptp argmax count_nonzero nansum nanmean nanstd nanmax median"

_FUNCTIONS = {
    **{
        name: f"np.{name}({arguments})"
        for arguments, names in _ELEMENTWISE.items()
        for name in names.split()
    },
    "power": "np.power(y, x)",
    "around": "np.around(x, 2)",
    "clip": "np.clip(x, -1, 1)",
    "where": "np.where(mask, x, y)",
    **{name: f"np.{name}(y)" for name in _REDUCTIONS.split()},
    "var": "np.var(x, axis=0)",
    "average": "np.average(y, axis=1, weights=y)",
    "cumsum": "np.cumsum(y, axis=1)",
    "diff": "np.diff(x)",
    "gradient": "np.gradient(x, axis=0)",
    "trapezoid": "np.trapezoid(y)",
    "unwrap": "np.unwrap(x, period=3.0)",
    "dot": "np.dot(y, y[0])",
    "outer": "np.outer(x[0], y[0])",
    "kron": "np.kron(x[::4, ::4], y[:4, :4])",
    "norm": "np.linalg.norm(x, axis=1)",
    "cov": "np.cov(x.reshape(-1)[: n - n % 8].reshape(8, -1))",
    "convolve": "np.convolve(x.reshape(-1), y[0, :5])",
    "histogram": "np.histogram(x, 100)[0]",
    "bincount": "np.bincount(labels, y.reshape(-1))",
    "searchsorted": "np.searchsorted(knots, x)",
    "interp": "np.interp(x, knots, heights)",
    "polyval": "np.polyval(y[0, :9], y)",
    "linspace": "np.linspace(-1, 3, n, dtype='float32')",
}
# numexpr reads these too, without the "np.". It would take a written 0.5 as float64, so the
# constants are whole or the float32 numbers `a` and `b`.
_EXPRESSIONS = {
    "linear": "a * x + b * y - z",
    "polynomial": "((a * x + b) * x - 3) * x + 2",
    "trigonometry": "np.sqrt(np.sin(x) ** 2 + np.cos(y) ** 2)",
    "gaussian": "np.exp(-((x - z) ** 2) / (2 * y)) / np.sqrt(b * y)",
    "choice": "np.where(x > z, np.log(y), np.tanh(x) * a)",
    "condition": "(x * y - b * z > a * x) & (y < 1)",
}

CASES = [
    Case(name, kind, expression)
    for kind, table in {Kind.FUNCTIONS: _FUNCTIONS, Kind.EXPRESSIONS: _EXPRESSIONS}.items()
    for name, expression in table.items()
]
