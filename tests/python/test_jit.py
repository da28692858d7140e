"""hipkiln.jit, against the same function in NumPy or the same program as text."""

import collections
import inspect
import math
import re
from collections.abc import Callable
from typing import Any

import numpy
import pytest
import torch

import hipkiln
from hipkiln import expr

X = numpy.arange(24, dtype=numpy.float32).reshape(4, 6) / 4 - 2
N = numpy.arange(24, dtype=numpy.int32).reshape(4, 6) - 7


def check_same(got: Any, want: Any) -> None:
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    numpy.testing.assert_array_equal(got, want)


def test_a_function_runs_on_each_library(library: Any, random: Any) -> None:
    traces = []

    @hipkiln.jit
    def rms_norm(x: expr.Value, w: expr.Value, eps: float = 1e-6) -> tuple[expr.Value, expr.Value]:
        """Normalises rows."""
        traces.append(x)
        rstd = expr.rsqrt(expr.mean(x * x, axis=-1) + eps)
        return x * rstd * w, rstd

    x, w = random(5, 12), random(12)
    rms_norm(library.put(x), library.put(w))
    y, rstd = rms_norm(library.put(x), eps=0.5, w=library.put(w))
    library.check(rstd, ((x * x).mean(-1, keepdims=True) + 0.5) ** -0.5)
    library.check(y, x * library.get(rstd) * w)
    assert len(traces) == 1
    assert rms_norm.__doc__ == "Normalises rows."
    assert list(inspect.signature(rms_norm).parameters) == ["x", "w", "eps"]


def step(p: Any, m: Any, g: Any, lr: Any) -> Any:
    before = m.copy()
    m *= 0.5
    m += g
    p[...] = p[::-1] - lr * m
    return p, m - before


def test_updates_in_place(library: Any, random: Any) -> None:
    wanted = [random(40), random(40), random(40)]
    arrays = [library.put(array) for array in wanted]
    for lr in 0.5, 0.25:
        p, change = hipkiln.jit(step)(*arrays, lr)
        library.check(change, step(*wanted, lr)[1])
        assert p is arrays[0]
    for got, want in zip(arrays, wanted, strict=True):
        library.check(got, want)


AS_TEXT = [
    "x - (x - 2) / (3 - x) % 3 + 7 % x + 7 // x",
    "(-2) ** n + x**2 + 2 / -x + abs(+x)",
    "(~n & 255 | 3 ^ n) << 2 >> 1",
    "(1 << n) + (99 >> n) + (5 & n) + (5 | n) + n // 3",
    "((x < 1) < 1) & (0 >= x) | (x != n) ^ (x == 0.25) & (n <= 3) & (n > 0) & True",
    "n + 9007199254740993",
    "n * 2.0",
    "where(x > 0, -inf, nan) + copysign(x, -0.0)",
    "(x + 1)[1:, ::-2, None][..., 0, :]",
    "x[:, : size(x, 1) // 2] * arange(3) / size(x)",
    "sum(n, axis=0) + max(x, axes=[0, 1], keepdims=False) + var(x, correction=1)",
    "argmax(x, axis=1) + any(n > 0) + all(n)",
    "softmax(x) + log_softmax(x, axis=0)",
    "bitcast(cast(x * 3, 'f16'), 'i16') + 0",
    "permute(reshape(x, [size(x, 0) * 2, -1]), [1, 0])",
    "flip(x) + flip(x, axes=[0]) + roll(x, 5) + roll(x, 1, axis=0) + broadcast(x[0], [4, 6])",
    "concat([x, -x], axis=1)",
    "pad(x, [[1, 0], [0, 3]], mode='reflect')",
    "max(windows(pad(x, [[1, 1]], value=-inf), [3], axes=[1], strides=[2], dilations=[2]), axes=[-1])",
    "take(x, n % 4) + take(x, n[0], axis=1, fill=-1)[:, None]",
    "take_along(x, n % 6) + take_along(x, n, axis=0, fill=nan)",
    "put(x, n[0] % 4, 9) + put(x, n[1], x, axis=1, fn='max', drop=True)",
    "put_along(x, n % 3, x, fn='add') + put_along(x, n, 1, axis=0, drop=True)",
    "cumsum(x) + cumprod(x, axis=0) + cummax(-x) + cummin(-x, 0) + logcumsumexp(x)",
    "sort(-x) + sort(x, axis=0, descending=True) + argsort(n % 3) + argsort(n % 3, 0, True)",
    "topk(x, 2) + argtopk(n % 3, size(x, 1) // 3) + topk(x, 1, axis=0)[:, :2] + argtopk(x, 1, 0)[:, :2]",
    "x * uniform([4, size(x, 1)], 7) + normal([6], n[0, 0], stream=3)",
    *(f"{name}({', '.join('xnx'[:arity])})" for name, arity in hipkiln._core._elementwise_arities.items()),
]


@pytest.mark.parametrize("text", AS_TEXT)
def test_an_expression_means_what_its_text_does(text: str, interpreted: None) -> None:
    used = {name: array for name, array in {"x": X, "n": N}.items() if re.search(rf"\b{name}\b", text)}
    function = eval(f"lambda x, n: {text}", dict(vars(expr)))
    check_same(hipkiln.jit(function)(X, N), hipkiln.fused(f"y = {text}", **used))


@pytest.mark.parametrize("truth", [True, numpy.False_])
def test_a_bool_argument_is_no_integer(truth: Any, interpreted: None) -> None:
    want = (X > 0) ^ ~numpy.bool_(truth)
    check_same(hipkiln.fused("y = (x > 0) ^ ~flag", x=X, flag=truth), want)
    check_same(hipkiln.jit(lambda x, flag: (x > 0) ^ (not flag))(X, truth), want)


def test_arguments_and_results(interpreted: None) -> None:
    @hipkiln.jit
    def total(
        x: Any, /, *more: Any, bias: Any = None, axes: Any = (0,), negate: bool = False, how: str = "sum"
    ) -> Any:
        y = expr.call(how, sum(more, x), axes=axes)
        y += 0 if bias is None else bias
        return -y if negate else y

    check_same(total(X), X.sum(0, keepdims=True))
    check_same(total(X, X, 1, bias=numpy.float32(2)), (2 * X + 1).sum(0, keepdims=True) + 2)
    check_same(total(X, axes=[1], negate=True, how="max"), -X.max(1, keepdims=True))
    Pair = collections.namedtuple("Pair", "a b")
    pair = hipkiln.jit(lambda x: Pair(x, x))(X)
    check_same(pair.b, X)
    assert pair.a is not X and pair.a is not pair.b
    assert [type(hipkiln.jit(f)(X)) for f in (lambda x: (x,), lambda x: [x, x])] == [tuple, list]
    check_same(hipkiln.jit(lambda x: total(x * 2, x) * x.shape[x.ndim - 1])(X), 18 * X.sum(0, keepdims=True))
    check_same(
        hipkiln.jit(lambda inf, _0, é: expr.minimum(inf, math.inf) + numpy.float32(2) * _0 * é)(X, 2, X),
        5 * X,
    )


def test_the_dtype_of_a_result(interpreted: None) -> None:
    assert hipkiln.jit(lambda n, x, w: w * x + n)(N, X.astype("f2"), X).dtype == numpy.float16
    y = hipkiln.jit(lambda x: expr.flip((x * 2).astype(numpy.float16))[0])(X)
    check_same(y, (X * 2).astype("f2")[-1, ::-1])
    assert (
        hipkiln.jit(lambda x: expr.cast(x, torch.float8_e4m3fn))(torch.ones(2)).dtype == torch.float8_e4m3fn
    )


def test_an_assignment_fills_the_array(interpreted: None) -> None:
    @hipkiln.jit
    def fill(out: Any, k: Any) -> Any:
        k += 1
        out[:] = k
        return expr.sum(out)

    out = numpy.zeros((2, 3), numpy.float32)
    assert fill(out, 2).item() == 18
    assert out.tolist() == [[3] * 3] * 2


def test_deep_and_shared_expressions(interpreted: None) -> None:
    def long(x: Any) -> Any:
        for _ in range(50):
            x = x + x - x
        for _ in range(20_000):
            x = 1 - x
        return x

    check_same(hipkiln.jit(long)(X), X)


def test_the_limits(interpreted: None) -> None:
    @hipkiln.jit
    def double(*arrays: Any) -> None:
        for array in arrays:
            array *= 2

    arrays = [numpy.full([1] * 16, place, numpy.float32) for place in range(1025)]
    assert double(*arrays[:1024]) is None
    with pytest.raises(hipkiln.SpecError, match="limit of 1024"):
        double(*arrays)
    assert [array.item() for array in arrays] == [*range(0, 2048, 2), 1024]
    with pytest.raises(hipkiln.SpecError, match="rank is 17"):
        double(arrays[0][None])


def add_to_part(x: Any) -> None:
    x[1:] += 1


def set_part(x: Any) -> None:
    x[0] = 1


def kept_from_another_call() -> Any:
    kept: list[Any] = []
    hipkiln.jit(lambda x: kept.append(x) or x)(X)
    return kept[0]


MISTAKES: dict[str, Callable[[Any], Any]] = {
    "control flow.*where": lambda x: x if x > 0 else -x,
    "control flow.*maximum": lambda x: max(x, 0),
    "a loop needs": lambda x: [row for row in x],
    "a Python number needs": lambda x: math.exp(x),
    "NumPy needs": lambda x: numpy.asarray(x),
    "pass an array to the function": lambda x: x + X,
    "updates only whole ones": add_to_part,
    "only to the whole": set_part,
    "another call": lambda x: x + kept_from_another_call(),
    "needs a result": lambda x: None,
    "not str": lambda x: "x",
    "exp.. takes 1 value, not 2": lambda x: expr.exp(x, x),
    "no word of the language": lambda x: expr.call("abs(x) + abs", x),
    "only an argument's rank": lambda x: tuple((x + 1).shape),
    r"test_jit.py:\d+, in `\(x \+ 1\) \* x\[1:\]`: shapes \[4, 6\] and \[3, 6\]": lambda x: (x + 1) * x[1:],
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words: str, interpreted: None) -> None:
    with pytest.raises((TypeError, ValueError), match=words):
        hipkiln.jit(MISTAKES[words])(X)


def test_a_wrong_argument_is_named() -> None:
    function = hipkiln.jit(lambda x, k: x * k)
    with pytest.raises(TypeError, match="'k' must be an array.*not list"):
        function(X, [1.0])
    with pytest.raises(TypeError, match="missing 1 required positional argument: 'k'"):
        function(X)


@hipkiln.jit
def increment(x: Any) -> None:
    x += 1


@pytest.mark.parametrize("update", [increment, lambda x: hipkiln.fused("x += 1", x=x)])
def test_an_update_is_checked_as_an_output(update: Callable[[Any], Any], interpreted: None) -> None:
    saved = torch.ones(2)
    product = (torch.ones(2, requires_grad=True) * saved).sum()
    update(saved)
    assert saved.tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
    weight = torch.nn.Parameter(torch.ones(2))
    with pytest.raises(hipkiln.SpecError, match="autograd"):
        update(weight)
    with torch.no_grad():
        update(weight)
    assert (weight.tolist(), weight._version) == ([2, 2], 1)
    with pytest.raises(hipkiln.SpecError, match="overlap"):
        update(torch.ones(1).expand(2))
    with pytest.raises(hipkiln.SpecError, match="read-?only"):
        update(numpy.frombuffer(bytes(8)))


def test_fused_updates_and_fills(interpreted: None) -> None:
    p, m, y = numpy.ones(2), numpy.full(2, 4.0), numpy.zeros((2, 3), numpy.int32)
    assert hipkiln.fused("m = m / 2 + g; p = p - m", p=p, m=m, g=1) is p
    assert (p.tolist(), m.tolist()) == ([-2, -2], [3, 3])
    assert hipkiln.fused("y = 3", out=y).tolist() == [[3] * 3] * 2
    with pytest.raises(hipkiln.SpecError, match="needs an array to update"):
        hipkiln.fused("p = p - m", m=m)


def test_fused_tells_names_from_the_rest_of_a_program(interpreted: None) -> None:
    program = "y = sum(cast(pad(x, [[1, 0]], mode='edge'), dtype='f16')[None], axis=2, keepdims=False) * True"
    check_same(hipkiln.fused(program, x=X, dtype="f16"), (X.sum(1) + X[:, 0]).astype("f2")[None])
    for name in "True", "None", "edge", "mode", "keepdims":
        with pytest.raises(TypeError, match="unknown argument"):
            hipkiln.fused(program, x=X, **{name: 1})
