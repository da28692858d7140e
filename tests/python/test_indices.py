"""Indices from data in Python: NumPy's subscripts under hipkiln.jit, and the error for a bad index."""

from typing import Any

import numpy
import pytest

import hipkiln
from hipkiln import expr

X = numpy.arange(120, dtype=numpy.float32).reshape(2, 3, 4, 5)
INDICES = numpy.array([[1, -2, 0], [-1, 1, 1]])


def function_of(statements: str) -> Any:
    scope: dict[str, Any] = {}
    exec(f"def function(x, i): {statements}", scope)
    return scope["function"]


@pytest.mark.parametrize(
    "subscript",
    [
        "i",
        "i[0, 0]",
        ":, i",
        "..., i",
        "..., i, ::2",
        "None, 1:, i // 2, None",
        "1, i",
        ":, 2, i, -1",
        "..., 2, i, :, None",
        "..., i, 3",
        "i, ...",
    ],
)
def test_an_array_in_a_subscript_takes(subscript: str, interpreted: None) -> None:
    function = function_of(f"return x[{subscript}]")
    numpy.testing.assert_array_equal(hipkiln.jit(function)(X, INDICES), function(X, INDICES), strict=True)


@pytest.mark.parametrize(
    "statements",
    [
        "x[i] = 7; return x",
        "x[:, i] += 1; return x",
        "x[..., i, :] = i[..., None]; return x",
        "y = x * 2; y[..., i] = x[..., :1, None]; return y",
        "y = x[i]; y += 1; return y",
    ],
)
def test_an_array_in_an_assigned_subscript_puts(statements: str, interpreted: None) -> None:
    function, ours, numpys = function_of(statements), X.copy(), X.copy()
    numpy.testing.assert_array_equal(hipkiln.jit(function)(ours, INDICES), function(numpys, INDICES))
    numpy.testing.assert_array_equal(ours, numpys)


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("return x[i, i]", "only one array"),
        ("return x[0, :, i]", "two subscripts"),
        ("return x[i > 0]", "not bools"),
        ("x[1:, i] = 0", "along one axis"),
        ("x[1:][i] = 0", "along one axis"),
    ],
)
def test_other_subscripts_are_refused(statements: str, words: str, interpreted: None) -> None:
    with pytest.raises((TypeError, hipkiln.SpecError), match=words):
        hipkiln.jit(function_of(statements))(X.copy(), INDICES)


def test_a_bad_index_is_raised_once(library: Any) -> None:
    x = library.put(X[0, 0, 0])
    device = "cpu" if "cuda" not in str(getattr(x, "device", "")).lower() else "cuda:0"
    take = hipkiln.jit(lambda x, i: x[i])
    with pytest.raises(IndexError, match="index 4711 is out of range for an axis of length 5") as raised:
        take(x, library.put(numpy.array([1, 4711])))
        hipkiln.synchronize(device)
    assert isinstance(raised.value, hipkiln.IndexError)
    assert isinstance(raised.value, hipkiln.SpecError)
    library.check(take(x, library.put(numpy.array([1, -1]))), [1, 4])
    hipkiln.synchronize(device)


def test_deterministic_selects_another_plan(interpreted: None) -> None:
    def add(x: expr.Value, i: expr.Value) -> expr.Value:
        return expr.put(x, i, 0.5, fn="add")

    def fused(**more: object) -> Any:
        return lambda x, i: hipkiln.fused("y = put(x, i, 0.5, fn='add')", x=x, i=i, **more)

    for plans, function in [
        (1, hipkiln.jit(add)),
        (2, hipkiln.jit(deterministic=False)(add)),
        (2, hipkiln.jit(add, deterministic=True)),
        (3, fused()),
        (4, fused(deterministic=False)),
        (4, fused(deterministic=True)),
    ]:
        assert function(numpy.zeros(2, numpy.float32), INDICES).tolist() == [1, 2]
        assert hipkiln.counters()["plans_prepared"] == plans
    with pytest.raises(TypeError, match="a bool"):
        fused(deterministic="no")(X, INDICES)
    assert hipkiln.fused("y = x * deterministic", x=X, deterministic=2).max() == 238
