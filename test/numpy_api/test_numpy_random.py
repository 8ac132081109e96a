"""`random`: the distributions are NumPy's, and so are shapes, kinds of dtype and errors."""

import collections
import copy
import itertools
import pickle

import numpy
import pytest
import torch
from harness import DEVICE, cases
from numpy_harness import INTEGERS, Call, calls, inf, nan, on_device, values

import torch_ext.numpy as np

COUNT = 20_000
PARAMETERS = {
    **dict.fromkeys(
        ["random", "standard_normal", "standard_exponential", "standard_cauchy"], ((),)
    ),
    **dict.fromkeys(["normal", "lognormal", "laplace", "logistic", "gumbel"], ((1, 0.5),)),
    **dict.fromkeys(["exponential", "rayleigh", "weibull", "pareto", "power"], ((0.7,), (3,))),
    **dict.fromkeys(["standard_gamma", "chisquare", "standard_t"], ((0.4,), (5,))),
    **dict.fromkeys(["gamma", "beta", "f", "wald", "noncentral_chisquare"], ((0.5, 2), (7, 3))),
    "uniform": [(-2, 5)],
    "triangular": [(-1, 0, 3), (0, 0, 1)],
    "vonmises": [(3, 0), (0.5, 2), (-1, 500), (0, 1e7)],
    "noncentral_f": [(3, 9, 2)],
    "poisson": [(0.3,), (40,), (1e9,)],
    "binomial": [(9, 0.2), (1000, 0.9)],
    "negative_binomial": [(2.5, 0.3)],
    "geometric": [(0.2,), (1,), (1e-9,)],
    "logseries": [(0.3,), (0.99,), (0,)],
    "zipf": [(1.1,), (2.5,)],
    "integers": [(-3, 4), (0, 2**40), (0, 3 * 2**30), (0, 3 * 2**61), (-(2**62), 2**63 - 1)],
}
ROWS = [(name, each) for name, rows in PARAMETERS.items() for each in rows]


def assert_same_distribution(sample, reference):
    """Kolmogorov and Smirnov's test, which a right sample fails once in a million."""
    sample, reference = numpy.sort(np.asnumpy(sample)), numpy.sort(reference)
    assert sample.dtype.kind == reference.dtype.kind
    points = numpy.concatenate([sample, reference.astype(sample.dtype)])
    shares = [
        x.astype(sample.dtype).searchsorted(points, "right") / len(x) for x in (sample, reference)
    ]
    assert abs(shares[0] - shares[1]).max() < 2.7 * (1 / len(sample) + 1 / len(reference)) ** 0.5


def both():
    return np.random.default_rng(1), numpy.random.default_rng(2)


@cases("name, parameters", ROWS)
def test_distribution(name, parameters):
    ours, theirs = (getattr(generator, name) for generator in both())
    assert_same_distribution(ours(*parameters, size=COUNT), theirs(*parameters, size=5 * COUNT))


@cases("name, parameters", [(name, rows[0]) for name, rows in PARAMETERS.items()])
def test_shapes_and_seeds(name, parameters):
    def shape_of(generator, *arguments, **options):
        return np.shape(getattr(generator, name)(*arguments, **options))

    ours, theirs = both()
    for size in (None, (), 0, 3, (2, 0, 3)):
        assert shape_of(ours, *parameters, size=size) == shape_of(theirs, *parameters, size=size)
    if parameters:
        arrays = [numpy.full((3, 1), parameters[0]), *(numpy.full(2, p) for p in parameters[1:])]
        assert shape_of(ours, *on_device(arrays)) == shape_of(theirs, *arrays)
        assert shape_of(ours, *arrays, size=(4, 3, 2)) == (4, 3, 2)
        with pytest.raises(ValueError):
            shape_of(ours, *arrays, size=5)
    first, again, other = (
        getattr(np.random.default_rng(seed), name)(*parameters, size=50) for seed in (7, 7, 8)
    )
    assert first.device.type == DEVICE and first.dtype in (torch.float32, torch.int64)
    assert first.equal(again) and not first.equal(other)


@cases("bad", [-1, 0, 1.5, nan, inf])
@cases("name", [name for name, rows in PARAMETERS.items() if rows[0] and name != "integers"])
def test_parameters_are_refused_as_by_numpy(name, bad):
    ours, theirs = (getattr(generator, name) for generator in both())
    for place in range(len(good := PARAMETERS[name][0])):
        if (name, place) == ("binomial", 0) and bad != -1:
            continue  # NumPy truncates a float, in one of its two paths.
        if bad == inf and name in (
            "vonmises",
            "negative_binomial",
            "noncentral_f",
            "noncentral_chisquare",
        ):
            continue  # NumPy may loop for ever.
        parameters = [*good[:place], bad, *good[place + 1 :]]
        try:
            theirs(*parameters)
        except (ValueError, OverflowError) as error:
            with pytest.raises(type(error)):
                ours(*parameters)
        else:
            assert ours(*parameters).tolist() is not None


@cases("name", ["normal", "exponential", "gamma", "poisson", "integers"])
def test_each_element_has_its_own_parameters(name):
    ours, theirs = (getattr(generator, name) for generator in both())
    sample, reference = ours([2, 50], size=(COUNT, 2)), theirs([2, 50], size=(COUNT, 2))
    for column in range(2):
        assert_same_distribution(sample[:, column], reference[:, column])


@cases(
    "name, parameters",
    [
        ("dirichlet", ([0.3, 2, 5],)),
        ("multinomial", (20, [0.1, 0.0, 0.3, 0.2, 0.4])),
        ("multinomial", (20, [0.1, 0.2])),
        ("multinomial", (3, [1.0])),
        ("multivariate_normal", ([1, -2], [[2, 1.2], [1.2, 1]])),
    ],
)
def test_distribution_of_vectors(name, parameters):
    sample, reference = (getattr(each, name)(*parameters, size=COUNT) for each in both())
    assert sample.shape == reference.shape
    for column in range(sample.shape[1]):
        assert_same_distribution(sample[:, column], reference[:, column])
    assert_same_distribution(
        sample[:, 0] - 2 * sample[:, -1], reference[:, 0] - 2 * reference[:, -1]
    )
    for size in (None, 0, (2, 3)):
        assert len({tuple(getattr(each, name)(*parameters, size).shape) for each in both()}) == 1


def test_tiny_shapes_do_not_vanish():
    generator = np.random.default_rng(0)
    assert 0.72 < (generator.beta(3e-4, 1e-4, COUNT) > 0.5).float().mean() < 0.78
    assert np.allclose(generator.dirichlet([1e-4] * 3, 99).sum(1), 1)
    assert not generator.gamma(0, size=9).any()


@cases("dtype", ["bool", *INTEGERS])
def test_integers_reach_both_ends_of_each_dtype(dtype):
    low, high = (0, 1) if dtype == "bool" else (numpy.iinfo(dtype).min, numpy.iinfo(dtype).max)
    generator = np.random.default_rng(0)
    for first, last in [(low, low + 1), (high - 1, high)]:
        sample = generator.integers(first, last, 99, dtype, endpoint=True)
        assert sample.dtype == np.dtype(dtype) and set(sample.tolist()) == {first, last}
    whole = generator.integers(low, high + 1, 99, dtype).tolist()
    assert min(whole) < (low + high) / 2 < max(whole)


def test_uniform_stays_below_its_end():
    assert np.random.default_rng(0).uniform(2**23, 2**23 + 2, 999).max() < 2**23 + 2


@cases(
    "draw",
    {
        "permutation": lambda rng: rng.permutation(3),
        "sparse": lambda rng: rng.choice(24, 2, replace=False) % 3,
        "dense": lambda rng: rng.choice(3, 2, replace=False),
        "weighted": lambda rng: rng.choice(3, 2, replace=False, p=[0.7, 0.2, 0.1]),
    },
)
@pytest.mark.large
def test_order_of_a_sample(draw):
    ours, theirs = (
        numpy.array([int(x[0]) * 3 + int(x[1]) for x in (draw(rng) for _ in range(count))])
        for rng, count in zip(both(), (600, 6000), strict=True)
    )
    assert_same_distribution(ours, theirs)


def test_choice():
    ours, theirs = both()
    options = {"a": [5, 6, 7, 8], "size": COUNT, "p": [0, 0.25, 0.75, 0]}
    sample = ours.choice(**options)
    assert_same_distribution(sample, theirs.choice(**options))
    assert set(sample.tolist()) == {6, 7}
    for population in (1000, 10_000, 10**15):
        assert len(set(ours.choice(population, 1000, replace=False).tolist())) == 1000
    x = values((3, 4))
    for arguments in [(x,), (x, (2, 5)), (x, 2, False, None, 1), (4,), (0, 0), ([], (0, 2))]:
        assert np.shape(ours.choice(*arguments)) == numpy.shape(theirs.choice(*arguments))


def test_shuffles_keep_the_slices():
    generator, x = np.random.default_rng(0), np.arange(60).reshape(20, 3)
    shuffled, items = x.clone(), list(range(20))
    generator.shuffle(shuffled)
    generator.shuffle(items)
    for rows in shuffled.tolist(), generator.permutation(x.T, axis=1).T.tolist():
        assert rows != x.tolist() == sorted(rows)
    assert items != list(range(20)) == sorted(items)
    assert np.sort(generator.permuted(x), None).equal(x.flatten())
    each = generator.permuted(np.tile(np.arange(3), (6000, 1)), axis=1).tolist()
    counts = collections.Counter(map(tuple, each))
    assert all(850 < counts[order] < 1150 for order in itertools.permutations(range(3)))


def test_dtypes_and_out():
    generator = np.random.default_rng(0)
    assert generator.random(2, np.float64).dtype == torch.float64
    assert generator.normal(numpy.zeros(2)).dtype == torch.float64
    out = np.zeros(9, np.float64)
    assert generator.standard_normal(out=out) is out and out.all()
    assert len(generator.bytes(5)) == 5


def test_the_legacy_functions_share_one_generator():
    def draws(random):
        return [
            *random.rand(2).tolist(),
            random.randn().item(),
            *random.randint(9, size=9).tolist(),
        ]

    np.random.seed(3)
    state, first = np.random.get_state(), draws(np.random)
    assert first == draws(np.random.RandomState(3)) != draws(np.random)
    np.random.set_state(state)
    torch.rand(1, device=DEVICE)
    assert draws(np.random) == first
    assert set(np.random.random_integers(2, size=99).tolist()) == {1, 2}


def test_generators_copy_and_spawn():
    generator = np.random.default_rng([1, 2])
    generator.random()
    assert np.random.default_rng(generator) is generator
    twins = [copy.deepcopy(generator), pickle.loads(pickle.dumps(generator)), generator]
    assert len({each.random().item() for each in twins}) == 1
    strangers = [*generator.spawn(2), np.random.default_rng(), np.random.default_rng()]
    assert len({each.random(dtype=np.float64).item() for each in strangers}) == 4


def test_a_bit_generator_seeds():
    def first(seed):
        return np.random.Generator(seed).random(dtype=np.float64).item()

    bits = np.random.PCG64(1)
    assert first(np.random.PCG64(1)) == first(numpy.random.default_rng(1)) == first(bits)
    others = [bits, np.random.PCG64(1), np.random.PCG64(1).jumped(), np.random.MT19937(1)]
    assert len(set(map(first, others))) == 4


def test_a_sample_fuses_with_its_use():
    generator = np.random.default_rng(0)
    torch.ext.reset_stats()
    mean = np.mean(np.maximum(generator.lognormal(0, 0.2, 999) - generator.uniform(0, 2, 999), 0))
    assert torch.ext.stats()["kernel_launches"] == 1 and 0.2 < mean < 0.4


def of_generator(name, *args, **kwargs):
    def call(np):
        return getattr(np.random.default_rng(0), name)(*args, **kwargs)

    call.__name__ = name
    return Call(call)


@calls(
    Call("random.default_rng", -1),
    Call("random.default_rng", 0.5),
    Call("random.randint", 3, 3),
    Call("random.choice", [[1, 2]]),
    of_generator("random", -1),
    of_generator("random", 2, "int32"),
    of_generator("integers", 0),
    of_generator("integers", [1, 5], 3),
    of_generator("integers", 0, 300, dtype="uint8"),
    of_generator("integers", 3, dtype="float32"),
    of_generator("choice", 0),
    of_generator("choice", 2.5),
    of_generator("choice", 3, 4, False),
    of_generator("choice", 2, p=[0.5, 0.6]),
    of_generator("choice", 2, p=[1.5, -0.5]),
    of_generator("choice", 2, p=[nan, 1]),
    of_generator("choice", 3, p=[0.5, 0.5]),
    of_generator("choice", 3, 2, False, [1, 0, 0]),
    of_generator("multinomial", 3, [0.7, 0.7, 0]),
    of_generator("dirichlet", [1, -1]),
    of_generator("multivariate_normal", [0, 0], [[1]]),
    of_generator("multivariate_normal", [0, 0], [[1, 2], [2, 1]], check_valid="raise"),
    of_generator("permutation", 2.5),
    of_generator("shuffle", (1, 2)),
)
def test_refusal(call):
    call.check_refused()
