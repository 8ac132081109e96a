"""Which names torch_ext.numpy has, its questions about dtypes, its files and its settings."""

import collections
import itertools
import operator
import pickle
import re
import runpy
from pathlib import Path

import numpy
import pytest
from harness import DEVICE, cases
from numpy_harness import DTYPES, Call, assert_like_numpy, calls, on_device, values

import torch_ext.numpy as np

ROOT = Path(__file__).parents[2]
A = values((3, 4), "float64")

STANDARD = """
    __array_namespace_info__ abs acos acosh add all any arange argmax argmin argsort asarray asin
    asinh astype atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor broadcast_arrays broadcast_shapes broadcast_to can_cast ceil
    clip concat conj copysign cos cosh count_nonzero cumulative_prod cumulative_sum diff divide
    empty empty_like equal exp expand_dims expm1 eye finfo flip floor floor_divide from_dlpack full
    full_like greater greater_equal hypot iinfo imag isdtype isfinite isin isinf isnan less
    less_equal linspace log log10 log1p log2 logaddexp logical_and logical_not logical_or
    logical_xor matmul matrix_transpose max maximum mean meshgrid min minimum moveaxis multiply
    negative nextafter nonzero not_equal ones ones_like permute_dims positive pow prod real
    reciprocal remainder repeat reshape result_type roll round searchsorted sign signbit sin sinh
    sort sqrt square squeeze stack std subtract sum take take_along_axis tan tanh tensordot tile
    tril triu trunc unique_all unique_counts unique_inverse unique_values unstack var vecdot where
    zeros zeros_like
""".split()


def test_the_array_api_standard_is_whole():
    assert [name for name in STANDARD if not callable(getattr(np, name, None))] == []
    for ours, theirs in [(np.linalg, numpy.linalg), (np.fft, numpy.fft)]:
        assert set(theirs.__all__) - {"test"} <= set(ours.__all__)
    ours, theirs = np.__array_namespace_info__(), numpy.__array_namespace_info__()
    assert ours.capabilities() == theirs.capabilities()
    assert ours.default_dtypes().keys() == theirs.default_dtypes().keys()
    for kind in (None, "integral", ("bool", "complex floating")):
        assert ours.dtypes(kind=kind).keys() == theirs.dtypes(kind=kind).keys()
    assert ours.default_device() == np.zeros(1).device and ours.default_device() in ours.devices()


def test_the_manual_lists_every_name():
    def what_we_have(page):
        lists = re.findall(r"\*\*(?:Functions|Other names):\*\*(.*?)(?:\n\n|$)", page, re.DOTALL)
        return set(" ".join(lists).split())

    page = runpy.run_path(str(ROOT / "scripts/numpy_coverage.py"))["page"]()
    written = (ROOT / "docs/numpy-coverage.md").read_text()
    assert "`concatenate`" in what_we_have(page)
    if f"NumPy {numpy.__version__}." in written:
        assert written == page + "\n", "run scripts/numpy_coverage.py"


@cases("name", ["poly1d", "ma", "random.hypergeometric", "lib.stride_tricks.as_strided"])
def test_a_missing_name_says_what_to_do(name):
    with pytest.raises(AttributeError, match=rf"lacks NumPy's .* Use numpy.{name} .*asnumpy\(x\)"):
        operator.attrgetter(name)(np)


def test_other_missing_names():
    with pytest.raises(AttributeError, match="lacks NumPy's 'hypergeometric'"):
        np.random.default_rng().hypergeometric(1, 1, 1)
    with pytest.raises(AttributeError, match="has no attribute 'concatenat'"):
        np.concatenat([A])


@cases("name", ["fft.rfft", "quantile", "divmod", "vsplit", "load", "linalg.inv", "cumulative_sum"])
def test_functions_pickle(name):
    function = operator.attrgetter(name)(np)
    assert pickle.loads(pickle.dumps(function)) is function


def test_questions_about_dtypes():
    classes = "generic number integer signedinteger unsignedinteger inexact floating".split()
    kinds = ["bool", "integral", "real floating", "numeric", ("unsigned integer", "bool")]
    for first, second in itertools.product(DTYPES, repeat=2):
        ours, theirs = ([module.dtype(t) for t in (first, second)] for module in (np, numpy))
        for casting in ("no", "safe", "same_kind", "unsafe"):
            assert np.can_cast(*ours, casting) == numpy.can_cast(*theirs, casting)
        assert np.issubdtype(*ours) == np.isdtype(*ours) == (first == second)
    for name in DTYPES:
        for each in classes:
            assert np.issubdtype(np.dtype(name), getattr(np, each)) == numpy.issubdtype(
                name, getattr(numpy, each)
            )
        for kind in kinds:
            assert np.isdtype(np.dtype(name), kind) == numpy.isdtype(numpy.dtype(name), kind)
    for number in (3, -200, 2**40, 0.5, 1e50):
        assert np.min_scalar_type(number) == np.dtype(numpy.min_scalar_type(number))
    assert np.can_cast(np.bfloat16, np.float32) and not np.can_cast(np.float16, np.bfloat16)
    assert np.finfo(np.zeros(1, "float16")).eps == 2**-10
    assert np.iinfo(np.zeros(1, "int8")).max == 127
    assert np.isscalar(np.sum(A)) and np.isscalar(2.5)


def saved(save, load, suffix, **options):
    def trip(np, x, folder):
        path = folder / f"{np.__name__}.{suffix}"
        getattr(np, save)(path, x)
        return getattr(np, load)(path, **options)

    return trip


@cases(
    "trip",
    {
        "npy": saved("save", "load", "npy"),
        "text": saved("savetxt", "loadtxt", "txt", usecols=(0, 2), unpack=True),
        "genfromtxt": saved("savetxt", "genfromtxt", "txt"),
        "raw": saved("save", "fromfile", "npy", dtype="uint8"),
    },
)
def test_files(trip, tmp_path):
    assert_like_numpy(trip, A, tmp_path)


@cases("save", ["savez", "savez_compressed"])
def test_archives(save, tmp_path):
    getattr(np, save)(tmp_path / "both.npz", on_device(A), second=np.arange(3))
    with np.load(tmp_path / "both.npz") as archive:
        assert sorted(archive.files) == ["arr_0", "second"]
        assert archive["arr_0"].device.type == DEVICE and archive["arr_0"].tolist() == A.tolist()


@calls(
    Call(lambda np: np.frombuffer(b"\x01\x00\x02\x00", np.int16)),
    Call(lambda np: np.fromiter((k * k for k in range(4)), np.float32)),
    Call("fromstring", "1, 2.5", sep=","),
    Call(lambda np, x: np.mean(collections.deque([x[0], x[1] * 2]), 0), A),
    Call(lambda np: np.array([collections.deque([0.1, 0.2])], np.float64)),
)
def test_reading_from_the_host(call):
    call.check()


def test_floating_point_errors_can_only_be_ignored():
    with np.errstate(divide="ignore", invalid="warn"):
        assert np.geterr()["divide"] == "ignore" and np.isinf(np.log(0))
    for setter in (np.errstate, np.seterr):
        with pytest.raises(ValueError, match="does not report floating-point errors"):
            setter(all="raise")


def test_printing():
    x = np.array([1 / 3, 1e-9])
    before = str(x), np.array2string(x)
    with np.printoptions(suppress=True):
        np.set_printoptions(precision=2)
        assert "0.33," in str(x) and np.array2string(x) == "[0.33 0.  ]"
    assert (str(x), np.array2string(x)) == before


def test_text_and_single_elements():
    for name in ("array2string", "array_repr", "array_str"):
        assert getattr(np, name)(on_device(A)) == getattr(numpy, name)(A)
    assert np.binary_repr(np.sum([2, 3]), 4) == "0101" and np.base_repr(np.sum([2, 3]), 3) == "12"
    assert list(np.ndenumerate(on_device(A))) == list(numpy.ndenumerate(A))


@cases("name", np.testing.__all__)
def test_assertions(name):
    x, check = on_device(A), getattr(np.testing, name)
    check(x, A + ("less" in name))
    with pytest.raises(AssertionError):
        check(x + 1, x)
