"""Views, dtypes, outputs and mistakes."""

import sys
from pathlib import Path
from typing import Any

import numpy
import pytest
import torch

import hipkiln


def test_views_are_read_and_written_in_place(library: Any, random: Any) -> None:
    x, whole = random(9, 14), library.put(numpy.zeros((8, 10), numpy.float32))
    out = whole[1:7, 1::2]
    assert hipkiln.copy(library.put(x)[::2, 3:9].T, out=out) is out
    wanted = numpy.zeros((8, 10))
    wanted[1:7, 1::2] = x[::2, 3:9].T
    library.check(whole, wanted, 0)
    hipkiln.log1p(whole, abs=True, out=whole)
    library.check(whole, numpy.log1p(abs(wanted)))


def test_negative_strides(library: Any, random: Any) -> None:
    if library.kind is torch.Tensor:
        pytest.skip("PyTorch has none")
    x = random(6, 10)
    library.check(hipkiln.reduce(library.put(x)[::-1, ::-3], "argmax", 1), x[::-1, ::-3].argmax(1), 0)


def test_a_new_output_keeps_the_order_of_the_axes(library: Any, random: Any) -> None:
    x = abs(random(6, 10))
    for view, wanted in (library.put(x).T, x.T), (library.put(x).T[1:], x.T[1:]):
        y = hipkiln.log(view)
        library.check(y, numpy.log(wanted))
        assert library.get(y).flags.f_contiguous


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2)])
def test_no_axes_and_no_elements(library: Any, shape: tuple[int, ...]) -> None:
    x = numpy.full(shape, 2, numpy.float32)
    library.check(hipkiln.copy(library.put(x), dtype="f64"), x, 0)
    library.check(hipkiln.log(library.put(x)), numpy.log(x))
    library.check(hipkiln.reduce(library.put(x), "sum"), x.sum(), 0)


@pytest.mark.parametrize("dtype", "float64 float16 int64 int32 int16 int8 uint32 uint16 uint8 bool".split())
def test_dtypes(library: Any, dtype: str) -> None:
    x = numpy.arange(5, dtype=numpy.float32)
    model = library.put(x.astype(dtype))
    y = hipkiln.copy(library.put(x), dtype=model.dtype)
    assert y.dtype == model.dtype
    assert (library.get(y) == x.astype(dtype)).all()


@pytest.mark.parametrize("name", "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz".split())
def test_8_bit_floats_have_pytorchs_bits(name: str) -> None:
    dtype = getattr(torch, name)
    every_code = torch.arange(256, dtype=torch.uint8).view(dtype)
    widened = hipkiln.copy(every_code, dtype="f32")
    torch.testing.assert_close(widened, every_code.float(), rtol=0, atol=0, equal_nan=True)

    every_half = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.float16)
    x, largest = every_half[~every_half.isnan()].float(), torch.finfo(dtype).max
    y = hipkiln.copy(x, dtype=dtype)
    assert y.dtype == dtype
    assert torch.equal(y.view(torch.uint8), x.clamp(-largest, largest).to(dtype).view(torch.uint8))
    with pytest.raises(TypeError, match="NumPy and CuPy have no f8"):
        hipkiln.copy(x.numpy(), dtype=name)


@pytest.mark.parametrize("dtype", [float, int, bool])
def test_pythons_own_types_mean_what_they_do_in_numpy(dtype: type) -> None:
    assert hipkiln.copy(numpy.ones(3, numpy.float32), dtype=dtype).dtype == dtype


def test_dtype_names_that_numpy_reads_otherwise() -> None:
    x = numpy.array([3001, 5], numpy.float32)
    assert hipkiln.copy(x, dtype="f16").dtype == numpy.float16
    assert hipkiln.copy(x, dtype="int8").dtype == numpy.int8
    assert hipkiln.copy(x, dtype=numpy.dtype("i8")).tolist() == [3001, 5]
    assert hipkiln.copy(torch.tensor(x), dtype="i8").dtype == torch.int8
    assert hipkiln.copy(torch.tensor(x), dtype="u8").dtype == torch.uint8
    for code in "i8", "u8", "f8", "f4", "i4", "<i8", "i":
        with pytest.raises(hipkiln.SpecError, match=f"dtype '{code}'"):
            hipkiln.copy(x.astype(numpy.int32), dtype=code)
    assert hipkiln.copy(x, dtype="u8").tolist() == [255, 5]


def test_scalars_bind_at_launch_and_integers_stay_exact() -> None:
    x = numpy.array([1, 2], numpy.int64)
    for k in 2**53, numpy.int64(2**53):
        assert hipkiln.fused("y = x + k", x=x, k=k).tolist() == [2**53 + 1, 2**53 + 2]
    for flag in True, numpy.True_:
        assert hipkiln.fused("y = x + k", x=x + 2**53, k=flag).tolist() == [2**53 + 2, 2**53 + 3]
    assert hipkiln.fused("y = x + k", x=x, k=numpy.float32(0.5)).tolist() == [1.5, 2.5]
    ones = numpy.ones(4, numpy.float32)
    assert hipkiln.fused("y = x * k", x=ones, k=2**63)[0] == 2.0**63
    hipkiln.rms_norm(ones, eps=1)
    before = hipkiln.counters()["plans_prepared"]
    for step in 3, 15.0, 63:
        assert hipkiln.fused("y = x + k", x=x, k=step).tolist() == [1 + step, 2 + step]
        assert hipkiln.rms_norm(ones, eps=step)[0] == pytest.approx((1 + step) ** -0.5)
    assert hipkiln.counters()["plans_prepared"] == before
    hipkiln.free_workspaces()
    assert hipkiln.reduce(numpy.ones(1 << 22, numpy.float32), "sum") == 1 << 22


def test_fused_results_follow_the_program_and_not_the_keywords() -> None:
    results = hipkiln.fused("a = x + 1; b = x + 2; y = x + 3", b=True, x=numpy.zeros(1), a=True)
    assert [result.item() for result in results] == [1, 2, 3]


def test_subclasses_that_are_only_their_memory(tmp_path: Path) -> None:
    mapped = numpy.memmap(tmp_path / "x", numpy.float32, "w+", shape=3)
    hipkiln.copy(numpy.arange(3), out=mapped)
    assert hipkiln.reduce(mapped, "sum") == 3


def test_an_attribute_without_effect_may_have_its_default() -> None:
    assert hipkiln.reduce(numpy.ones(3), "sum", correction=0) == 3


def test_bfloat16() -> None:
    x = torch.linspace(-3, 3, 50)
    assert torch.equal(hipkiln.copy(x, dtype=torch.bfloat16), x.bfloat16())
    assert hipkiln.reduce(x.bfloat16(), "max").item() == 3
    with pytest.raises(TypeError, match="no bf16"):
        hipkiln.copy(x.numpy(), dtype="bf16")


def test_outputs_accumulate_and_are_dropped(library: Any, random: Any) -> None:
    x, old = random(4, 3), random(3)
    total = library.put(old)
    hipkiln.reduce(library.put(x), "sum", 0, out=hipkiln.Output(total, alpha=2, beta=1))
    library.check(total, 2 * x.sum(0) + old)
    mean = hipkiln.batch_norm(library.put(x), y=False, mean=hipkiln.Output(total), variance=False)
    assert mean is total
    library.check(mean, x.mean(0))


def test_a_read_only_array_is_only_read() -> None:
    x = numpy.broadcast_to(numpy.float32(2), (4, 5))
    assert hipkiln.reduce(x, "sum") == 40
    with pytest.raises(hipkiln.SpecError, match="read-only"):
        hipkiln.copy(numpy.ones((4, 5), numpy.float32), out=x)


def test_autograd_is_never_misled() -> None:
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    with pytest.raises(hipkiln.SpecError, match="'y'.*leaf"):
        hipkiln.log(x, out=weight)
    with torch.no_grad():
        assert not hipkiln.log(torch.nn.Parameter(weight)).any()
    product = (weight * x).sum()
    hipkiln.log(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


class Metres(numpy.ndarray):
    def __array_ufunc__(self, *arguments: Any, **keywords: Any) -> Any:
        return NotImplemented


X = numpy.ones((2, 3), numpy.float32)
MISTAKES = {
    "the program by position": lambda: hipkiln.fused(x=X),
    "'program' must be a string": lambda: hipkiln.fused(X),
    "needs 'fn'": lambda: hipkiln.reduce(X),
    "did you mean 'axes'": lambda: hipkiln.reduce(X, "sum", axis=0),
    "did you mean 'sum'": lambda: hipkiln.reduce(X, "sun"),
    "'fn' is given twice": lambda: hipkiln.reduce(X, "sum", fn="sum"),
    "'fn' must be a string": lambda: hipkiln.reduce(X, sum),
    "at most 2 arguments": lambda: hipkiln.softmax(X, 0, X),
    "'axes' must be made of whole numbers": lambda: hipkiln.reduce(X, "sum", [0.5]),
    "out of range": lambda: hipkiln.softmax(X, 2),
    "'count' must be a whole number": lambda: hipkiln.replicate(X, 1.5),
    "'x' must be an array.*not list": lambda: hipkiln.copy([1.0]),
    "mask of a MaskedArray": lambda: hipkiln.copy(numpy.ma.array(X)),
    "mask of a MaskedConstant": lambda: hipkiln.fused("y = k * x", x=X, k=numpy.ma.masked),
    "ignore the mask": lambda: hipkiln.log(X, bias=numpy.ma.array(1.0, mask=True)),
    "Metres.__array_ufunc__": lambda: hipkiln.copy(X.view(Metres)),
    "fused: unknown argument 'axes'": lambda: hipkiln.fused("y = sum(x)", x=X, axes=1),
    "fused: unknown argument 'shape'": lambda: hipkiln.fused("y = x", x=X, shape=(4, 2, 3)),
    "did you mean 'scale'": lambda: hipkiln.fused("y = scale * x", x=X, scale=2, scales=X),
    "isn't computed": lambda: hipkiln.batch_norm(X, y=False, dtype="f16"),
    "dtype or shape is given twice": lambda: hipkiln.copy(X, out=hipkiln.Output(dtype="f64"), dtype="f16"),
    "'threads' is for cpu": lambda: hipkiln.set_host_device("reference", threads=2),
    "'int8' or 'int64'": lambda: hipkiln.reduce(X.astype(int), "sum", dtype="i8"),
    "'i8' is one byte": lambda: hipkiln.reduce(X > 0, "sum", dtype="I8"),
    "'k' is past the 64-bit": lambda: hipkiln.fused("y = k * x", x=X.astype(int), k=2**63),
    "indices up to 3001": lambda: hipkiln.reduce(numpy.arange(3002.0), "argmax", dtype="i8"),
    "'k' must be a number, or": lambda: hipkiln.fused("y = k * x", x=X, k=numpy.complex64(1j)),
    "'eps' must be a number": lambda: hipkiln.layer_norm(X, eps=numpy.complex128(1j)),
    "write numpy.dtype.'i4'": lambda: hipkiln.copy(X, dtype="i4"),
    "'u8' is one byte": lambda: hipkiln.fused("y = x", x=X.astype(int), y=hipkiln.Output(dtype="u8")),
    "no dtype complex64": lambda: hipkiln.copy(X.astype(numpy.complex64)),
    "'x'.*byte order": lambda: hipkiln.copy(X.astype(X.dtype.newbyteorder())),
    "rank is 17": lambda: hipkiln.copy(numpy.ones([1] * 17)),
    "resolve_neg": lambda: hipkiln.copy(torch.ones(2, dtype=torch.complex64).conj().imag),
    "tensor 'x'": lambda: hipkiln.copy(torch.ones(2).to_sparse()),
    "PyTorch's, but an earlier one is NumPy's": lambda: hipkiln.prelu(X, torch.ones(3)),
    "may overlap": lambda: hipkiln.reverse(X, out=X),
    "shape is": lambda: hipkiln.softmax(X, out=X[0].copy()),
    "beta needs an array": lambda: hipkiln.copy(X, out=hipkiln.Output(beta=1)),
    "its array, or its dtype": lambda: hipkiln.copy(X, out=X, dtype="f16"),
    "'mean' is given as an input": lambda: hipkiln.batch_norm(X, mean=X[0].copy(), variance=X[0].copy()),
    "line 1, column 9": lambda: hipkiln.fused("y = x + z", x=X),
    "'k' must be a number": lambda: hipkiln.fused("y = k * x", x=X, k="2"),
    "needs an array": lambda: hipkiln.fused("y = 1"),
    "unknown device": lambda: hipkiln.set_host_device("tpu"),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words: str) -> None:
    with pytest.raises((TypeError, hipkiln.SpecError), match=words):
        MISTAKES[words]()
    assert (X == 1).all()


def test_calls_reuse_their_plan_and_keep_no_array() -> None:
    hipkiln.copy(X)
    references, before = sys.getrefcount(X), hipkiln.counters()
    for _ in range(10):
        assert sys.getrefcount(hipkiln.copy(X)) == sys.getrefcount(X.copy())
    assert sys.getrefcount(X) == references
    assert hipkiln.counters() == before | {"plans_reused": before["plans_reused"] + 10}
