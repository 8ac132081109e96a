"""`fft` and the window functions against NumPy."""

from harness import cases
from numpy_drawing import arguments, check_drawn, drawn_cases, hypothesis, named
from numpy_harness import Call, assert_like_numpy, calls, values

NORMS = [None, "backward", "ortho", "forward"]
A = values((3, 4))


def in_fft(names):
    return " ".join(f"fft.{name}" for name in names.split())


def along_one(d):
    size, axis = d.one(None, None, d.int(0, 9)), d.axis()
    # NumPy's irfft leaves its result unset there.
    hypothesis.assume(d.length(axis) > 0 or not size)
    return arguments(d.x, size, axis, d.one(*NORMS), slack=30)


def along_many(d):
    hypothesis.assume(d.x.size > 0)
    axes = d.one(d.axes(), d.permutation(), d.permutation()[:1] * 2)
    hypothesis.assume(axes)
    sizes = d.one(None, [d.one(-1, 1, 2, 7) for _ in axes])
    given = d.one((), (sizes, axes, d.one(*NORMS)))
    hypothesis.assume(given or d.x.ndim)
    return arguments(d.x, *given, slack=200)


@drawn_cases(
    named(in_fft("fft ifft rfft irfft hfft ihfft"), along_one)
    | named(in_fft("fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"), along_many)
)
def test_transform(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


def shifts(d):
    hypothesis.assume(d.x.ndim > 0)
    return arguments(d.x, d.one(None, d.axis(), d.axes() or None))


@drawn_cases(named(in_fft("fftshift ifftshift"), shifts))
def test_shift(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


@cases("count", [1, 2, 7, 8, 2.5])
@cases("name", ["fft.fftfreq", "fft.rfftfreq"])
def test_frequencies(name, count):
    assert_like_numpy(name, count, may_refuse=count == 2.5)
    assert_like_numpy(name, count, values((), "float64"), may_refuse=count == 2.5)


@cases("count", [-1, 0, 1, 2, 7, 64, 4.0])
@cases("name", ["bartlett", "blackman", "hamming", "hanning", "kaiser"])
def test_window(name, count):
    window = assert_like_numpy(name, count, *[8.6] * (name == "kaiser"), slack=1e-9)
    assert window.equal(window.flip(0))


@calls(
    Call("fft.fft", [1, 2, 3.5], slack=9),
    Call("fft.fft", A, out=values((3, 4), "complex128"), slack=9),
    Call("fft.fft", values(0), 4),
    Call("fft.rfft", values((0, 6))),
    Call("fft.irfft2", values((0, 3, 4), "complex64")),
    Call("fft.fftn", A, (2, 5), (1, 1), slack=30),
    Call("fft.irfftn", A, (2, 5, 3), (1, 1, 0), slack=30),
    Call(lambda np, x: np.fft.irfft(np.fft.rfft(x), 1001), values(1001), slack=3),
)
def test_call(call):
    call.check()


@calls(
    Call("fft.fft", A, norm="other"),
    Call("fft.fft", A, -1),
    Call("fft.fft2", A, axes=(0, 2)),
    Call("fft.fft", A, out=A),
    Call("fft.fftn", A, (2,), (0, 1)),
    Call("fft.irfft", values(1, "complex64")),
)
def test_refusal(call):
    call.check_refused()
