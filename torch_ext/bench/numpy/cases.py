"""What `bench numpy` measures, as source text over `np` and the inputs of its worker."""

import enum

from torch_ext.bench.harness.case import Case
from torch_ext.bench.numpy import programs


class Kind(enum.StrEnum):
    FUNCTIONS = "functions"
    ARRAYS = "arrays"
    SORTING = "sorting"
    ALGEBRA = "algebra"
    RANDOM = "random"
    EXPRESSIONS = "expressions"
    PROGRAMS = "programs"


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
    "cbrt": "np.cbrt(x)",
    "linspace": "np.linspace(-1, 3, n, dtype='float32')",
}
# Views do no work, so they are not here. `flip` is one in NumPy, and is timed with a use.
_ARRAYS = {
    "concatenate": "np.concatenate([x, y], axis=1)",
    "stack": "np.stack([x, y], axis=-1)",
    "block": "np.block([[x, y], [z, x]])",
    "tile": "np.tile(x[::2], (2, 2))",
    "repeat": "np.repeat(x, 2, axis=1)",
    "flip": "np.flip(x) + y",
    "roll": "np.roll(x, 1, axis=1)",
    "pad": "np.pad(x, 8)",
    "pad_reflect": "np.pad(x, 8, 'reflect')",
    "insert": "np.insert(x, [1, 3], 0, axis=1)",
    "delete": "np.delete(x, [1, 3], axis=0)",
    "meshgrid": "np.meshgrid(x[0], y[0])",
    "triu": "np.triu(x)",
    "astype": "np.astype(x, np.float64)",
    "copy": "np.copy(x.T, 'C')",
    "take": "np.take(heights, labels)",
    "take_along_axis": "np.take_along_axis(x, columns, 1)",
    "put": "np.put(target := np.zeros_like(flat), places, flat) or target",
    "select": "np.select([x < -1, x > 1], [y, z])",
    "nonzero": "np.nonzero(mask)",
    "flatnonzero": "np.flatnonzero(mask)",
    "extract": "np.extract(mask, x)",
    "unravel_index": "np.unravel_index(labels, (10, 10, 10))",
    "add.at": "np.add.at(totals := np.zeros(1000, int), labels, labels) or totals",
    "add.reduceat": "np.add.reduceat(y.reshape(-1), np.arange(0, n, 100))",
    "maximum.accumulate": "np.maximum.accumulate(x, axis=1)",
    "subtract.outer": "np.subtract.outer(x[0], y[0])",
    "hanning": "np.hanning(n)",
}
_SORTING = {
    "sort": "np.sort(flat)",
    "sort_rows": "np.sort(x)",
    "argsort": "np.argsort(places)",
    "argsort_stable": "np.argsort(x, stable=True)",
    "lexsort": "np.lexsort([flat[: n // 4], labels[: n // 4]])",
    "partition": "np.partition(flat, n // 2)[n // 2]",
    "argpartition": "np.take_along_axis(x, np.argpartition(x, 5)[:, 5:6], 1)",
    "unique": "np.unique(flat)",
    "unique_counts": "np.unique_counts(labels)",
    "unique_inverse": "np.unique_inverse(labels)",
    "isin": "np.isin(labels, labels[:100])",
    "percentile": "np.percentile(y, [5, 95])",
}
_ALGEBRA = {
    "rfft": "np.fft.rfft(x)",
    "fft2": "np.fft.fft2(x)",
    "solve": "np.linalg.solve(matrix, matrix[0])",
    "inv": "np.linalg.inv(matrix)",
    "inv_3x3": "np.linalg.inv(small)",
    "det_3x3": "np.linalg.det(small)",
    "cholesky": "np.linalg.cholesky(matrix)",
    "qr": "np.abs(np.linalg.qr(matrix)[1])",
    "eigh": "np.linalg.eigh(matrix)[0]",
    "svd": "np.linalg.svd(matrix)[1]",
    "lstsq": "np.linalg.lstsq(x[:, :64], y[:, 0])[0]",
    "polyfit": "np.polyfit(flat[: n // 16], np.exp(flat[: n // 16]), 3)",
    "einsum_rows": "np.einsum('ij,ij->i', y, y)",
    "einsum_batch": "np.einsum('bij,bjk->bik', small, small)",
}
_RANDOM = {
    "random": "rng.random(n, np.float32)",
    "standard_normal": "rng.standard_normal(n, np.float32)",
    "standard_exponential": "rng.standard_exponential(n, np.float32)",
    "standard_gamma": "rng.standard_gamma(2.5, n, np.float32)",
    "integers": "rng.integers(1000, size=n)",
    "poisson": "rng.poisson(4, n)",
    "binomial": "rng.binomial(20, 0.3, n)",
    "choice_weighted": "rng.choice(4, n, p=[0.1, 0.2, 0.3, 0.4])",
    "permutation": "rng.permutation(n)",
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

_TABLES = {
    Kind.FUNCTIONS: _FUNCTIONS,
    Kind.ARRAYS: _ARRAYS,
    Kind.SORTING: _SORTING,
    Kind.ALGEBRA: _ALGEBRA,
    Kind.RANDOM: _RANDOM,
    Kind.EXPRESSIONS: _EXPRESSIONS,
    Kind.PROGRAMS: {
        name: f"program({name!r})" for name in programs.NAMES if programs.FOLDER.exists()
    },
}
CASES = [
    Case(name, kind, expression)
    for kind, table in _TABLES.items()
    for name, expression in table.items()
]
