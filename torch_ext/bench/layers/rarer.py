"""The rarer operators that `bench layers` measures: what models meet, special functions, sparse."""

import functools
from collections.abc import Callable

import torch
from torch.nn import functional

from torch_ext.bench.layers.steps import Builder, Layer, both_ways, forward, noise
from torch_ext.bench.models.work import Step

_ELEMENTS = 1 << 20
_IMAGES = (8, 64, 56, 56)
_VOLUMES = (4, 16, 32, 32, 32)


def _with_gradients(cases: dict[str, tuple[Layer, list[tuple[int, ...]]]]) -> dict[str, Builder]:
    return {
        name + suffix: functools.partial(way, layer, noise(*shapes))
        for name, (layer, shapes) in cases.items()
        for suffix, way in (("", forward), ("_grad", both_ways))
    }


def _given(make: Callable[[], list[torch.Tensor]], layer: Layer) -> Builder:
    return functools.partial(forward, layer, make)


def _doubled(mode: str) -> Layer:
    return functools.partial(functional.interpolate, scale_factor=2, mode=mode)


def _warp(x: torch.Tensor, shifts: torch.Tensor) -> torch.Tensor:
    return functional.grid_sample(x, shifts * 0.4, align_corners=False)


def _fractional(x: torch.Tensor) -> torch.Tensor:
    starts = x.detach()[:, :, 0, :2].sigmoid()
    result: torch.Tensor = functional.fractional_max_pool2d(x, 2, 40, _random_samples=starts)
    return result


def _bags(mode: str, way: Callable[..., Step], device: str) -> Step:
    indices = torch.randint(100_000, (2048, 32)).to(device)
    layer = functools.partial(functional.embedding_bag, indices, mode=mode)
    return way(layer, noise((100_000, 64)), device)


def _ctc(way: Callable[..., Step], device: str) -> Step:
    targets = torch.randint(1, 32, (32, 40)).to(device)
    lengths = torch.full((32,), 200), torch.full((32,), 40)

    def loss(x: torch.Tensor) -> torch.Tensor:
        return functional.ctc_loss(x.log_softmax(2), targets, *lengths)

    return way(loss, noise((200, 32, 32)), device)


def _rows_and_indices(count: int) -> Callable[[], list[torch.Tensor]]:
    return lambda: [torch.randn(1 << 16, 64), torch.randint(count, (1 << 16,))]


def _labels() -> list[torch.Tensor]:
    labels = torch.randint(1000, (256, 1000))
    labels[:, 8:] = -1
    return [torch.randn(256, 1000), labels]


def _drawn(sampler: Layer, *parameters: float) -> Builder:
    """The streams differ, so what is compared is the mean's first digits."""
    return _given(
        lambda: [torch.full((_ELEMENTS // 8, 8), x) for x in parameters],
        lambda *x: sampler(*x).mean().mul(8).round(),
    )


_RESAMPLED: dict[str, tuple[Layer, list[tuple[int, ...]]]] = {
    "max_pool3d": (lambda x: functional.max_pool3d(x, 2), [_VOLUMES]),
    "avg_pool3d": (lambda x: functional.avg_pool3d(x, 3, 2, 1), [_VOLUMES]),
    "adaptive_avg_pool3d": (lambda x: functional.adaptive_avg_pool3d(x, 7), [_VOLUMES]),
    "adaptive_max_pool": (lambda x: functional.adaptive_max_pool2d(x, 6), [_IMAGES]),
    "fractional_pool": (_fractional, [_IMAGES]),
    "linear": (_doubled("linear"), [(16, 64, 1024)]),
    "bicubic": (_doubled("bicubic"), [(2, 64, 56, 56)]),
    "trilinear": (_doubled("trilinear"), [(2, 8, 32, 32, 32)]),
    "grid_sample": (_warp, [_IMAGES, (8, 56, 56, 2)]),
    "grid_sample_rgb": (_warp, [(8, 3, 224, 224), (8, 224, 224, 2)]),
    "grid_sample3d": (_warp, [(2, 8, 32, 32, 32), (2, 32, 32, 32, 3)]),
    "cdist": (lambda a, b: torch.cdist(a, b, p=1), [(512, 64), (512, 64)]),
    "pdist": (torch.pdist, [(1024, 64)]),
    "weight_norm": (torch._weight_norm, [(1024, 1024), (1024, 1)]),
    "fake_quantize": (
        lambda x: torch.fake_quantize_per_tensor_affine(x, 0.1, 3, -128, 127),
        [_IMAGES],
    ),
}

LAYERS: dict[str, Builder] = _with_gradients(_RESAMPLED) | {
    "nearest_exact": _given(noise(_IMAGES), _doubled("nearest-exact")),
    "unpool": _given(
        lambda: list(functional.max_pool2d(torch.randn(_IMAGES), 2, return_indices=True)),
        lambda x, places: functional.max_unpool2d(x, places, [2, 2]),
    ),
    "channel_shuffle": _given(noise(_IMAGES), lambda x: functional.channel_shuffle(x, 4)),
    "embedding_bag": functools.partial(_bags, "sum", forward),
    "embedding_bag_max": functools.partial(_bags, "max", forward),
    "embedding_bag_grad": functools.partial(_bags, "mean", both_ways),
    "ctc": functools.partial(_ctc, forward),
    "ctc_grad": functools.partial(_ctc, both_ways),
    "index_reduce": _given(
        _rows_and_indices(4096), lambda x, index: x[:4096].index_reduce(0, index, x, "amax")
    ),
    "segment_reduce": _given(
        lambda: [torch.randn(1 << 16, 64), torch.full((4096,), 16)],
        lambda x, lengths: torch.segment_reduce(x, "mean", lengths=lengths),
    ),
    "multi_margin": _given(_labels, lambda x, y: functional.multi_margin_loss(x, y[:, 0])),
    "multilabel_margin": _given(_labels, functional.multilabel_margin_loss),
    "hash": _given(noise(_IMAGES), lambda x: torch.hash_tensor(x, 1).view(torch.int64)),
    "to_float8": _given(noise(_IMAGES), lambda x: x.to(torch.float8_e4m3fn).view(torch.uint8)),
    "from_float8": _given(
        lambda: [torch.randn(_IMAGES).to(torch.float8_e4m3fn)], torch.Tensor.float
    ),
    "complex32": _given(
        lambda: [torch.randn(_IMAGES, dtype=torch.complex64).chalf()],
        lambda z: torch.view_as_real(z * z).float(),
    ),
    "gamma": _drawn(torch._standard_gamma, 2.5),
    "dirichlet": _drawn(torch._sample_dirichlet, 0.5),
    "poisson": _drawn(torch.poisson, 4.0),
    "binomial": _drawn(torch.binomial, 50.0, 0.25),
}


def _within(*ranges: tuple[float, float]) -> Callable[[], list[torch.Tensor]]:
    return lambda: [torch.empty(_ELEMENTS).uniform_(*each) for each in ranges]


_OF_ONE = """airy_ai bessel_j0 bessel_y1 modified_bessel_i1 modified_bessel_k0
    scaled_modified_bessel_k1 spherical_bessel_j0"""
_POLYNOMIALS = """chebyshev_polynomial_t shifted_chebyshev_polynomial_u hermite_polynomial_h
    laguerre_polynomial_l legendre_polynomial_p"""

SPECIAL: dict[str, Builder] = {
    **{name: _given(_within((0.1, 10)), getattr(torch.special, name)) for name in _OF_ONE.split()},
    **{
        name: _given(_within((0, 1), (0, 12)), getattr(torch.special, name))
        for name in _POLYNOMIALS.split()
    },
    "zeta": _given(_within((1.5, 8), (0.5, 10)), torch.special.zeta),
    "polygamma": _given(_within((0.5, 10)), functools.partial(torch.polygamma, 3)),
    "igamma": _given(_within((0.1, 10), (0, 10)), torch.igamma),
}


def _graph(is_coalesced: bool = True) -> torch.Tensor:
    """20,000 nodes with 16 edges each."""
    nodes, edges = 20_000, 320_000
    matrix = torch.sparse_coo_tensor(
        torch.randint(nodes, (2, edges)), torch.randn(edges), (nodes, nodes), check_invariants=False
    )
    return matrix.coalesce() if is_coalesced else matrix


def _sparse_step(optimizer_type: Callable[..., torch.optim.Optimizer], device: str) -> Step:
    table = torch.nn.Embedding(100_000, 64, sparse=True).to(device)
    optimizer = optimizer_type(table.parameters(), lr=0.01)
    indices = torch.randint(100_000, (8192,)).to(device)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss: torch.Tensor = table(indices).square().sum()
        loss.backward()
        optimizer.step()
        return loss

    return step


SPARSE: dict[str, Builder] = {
    "coo_times_dense": _given(lambda: [_graph(), torch.randn(20_000, 64)], torch.mm),
    "csr_times_dense": _given(
        lambda: [_graph().to_sparse_csr(), torch.randn(20_000, 64)], torch.mm
    ),
    "csr_times_vector": _given(lambda: [_graph().to_sparse_csr(), torch.randn(20_000)], torch.mv),
    "coalesce": _given(lambda: [_graph(is_coalesced=False)], lambda x: x.coalesce().values()),
    "sparse_add": _given(lambda: [_graph(), _graph()], lambda a, b: (a + b).values()),
    "to_dense": _given(
        lambda: [torch.randn(2048, 2048).sub(2).relu().to_sparse()], torch.Tensor.to_dense
    ),
    "to_sparse": _given(
        lambda: [torch.randn(2048, 2048).sub(2).relu()], lambda x: x.to_sparse().values()
    ),
    "sparse_sgd": functools.partial(_sparse_step, torch.optim.SGD),
    "sparse_adam": functools.partial(_sparse_step, torch.optim.SparseAdam),
}
