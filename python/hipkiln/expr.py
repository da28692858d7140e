"""The functions of fused programs, for use under hipkiln.jit. Each means what it does in a program's text."""

from collections.abc import Sequence
from typing import Literal, Protocol

from ._elementwise import *  # noqa: F403
from ._values import Extent as Extent
from ._values import Extents as Extents
from ._values import Operand as Operand
from ._values import Value as Value
from ._values import call as call
from ._values import converted as _converted
from ._values import new_array as _new_array
from ._values import rearranged as _rearranged
from ._values import size as size

inf = float("inf")
nan = float("nan")


class _Reduction(Protocol):
    def __call__(
        self, x: Operand, axes: Extents | None = None, *, axis: Extents | None = None, keepdims: bool = True
    ) -> Value: ...


def _reduction(name: str) -> _Reduction:
    def reduce(
        x: Operand, axes: Extents | None = None, *, axis: Extents | None = None, keepdims: bool = True
    ) -> Value:
        """Over all axes unless some are given. They stay, at size 1, unless `keepdims` is false."""
        return call(name, x, axes=axes, axis=axis, keepdims=None if keepdims is True else keepdims)

    reduce.__name__ = reduce.__qualname__ = name
    return reduce


sum, mean, prod, min, max = map(_reduction, ("sum", "mean", "prod", "min", "max"))
l1, l2, logsumexp = map(_reduction, ("l1", "l2", "logsumexp"))
argmin, argmax, any, all = map(_reduction, ("argmin", "argmax", "any", "all"))


def var(
    x: Operand,
    axes: Extents | None = None,
    *,
    axis: Extents | None = None,
    keepdims: bool = True,
    correction: float = 0,
) -> Value:
    return call("var", x, axes=axes, axis=axis, keepdims=keepdims, correction=correction)


def softmax(x: Operand, axis: int = -1) -> Value:
    return call("softmax", x, axis=axis)


def log_softmax(x: Operand, axis: int = -1) -> Value:
    return call("log_softmax", x, axis=axis)


def cast(x: Operand, dtype: object) -> Value:
    return _converted("cast", x, dtype)


def bitcast(x: Operand, dtype: object) -> Value:
    return _converted("bitcast", x, dtype)


def arange(n: Extent) -> Value:
    return _rearranged(call("arange", n), n, is_view=False)


def reshape(x: Operand, shape: Extents) -> Value:
    return _rearranged(call("reshape", x, shape), x, is_view=True)


def permute(x: Operand, axes: Extents) -> Value:
    return _rearranged(call("permute", x, axes), x, is_view=True)


def flip(x: Operand, axes: Extents | None = None, *, axis: Extents | None = None) -> Value:
    return _rearranged(call("flip", x, axes=axes, axis=axis), x, is_view=True)


def broadcast(x: Operand, shape: Extents) -> Value:
    return _rearranged(call("broadcast", x, shape), x, is_view=True)


def roll(x: Operand, shift: Extents, axis: Extents | None = None) -> Value:
    return _rearranged(call("roll", x, shift, axis=axis), x, is_view=False)


def concat(values: Sequence[Operand], axis: int = 0) -> Value:
    joined = call("concat", values, axis=axis)
    dtypes = {value._dtype if isinstance(value, Value) else None for value in values}
    return _rearranged(joined, values[0], is_view=False) if len(dtypes) == 1 else joined


def pad(
    x: Operand,
    widths: Sequence[Sequence[Extent]],
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    value: Operand | None = None,
) -> Value:
    """`widths` has a pair (before, after) for each of the last axes."""
    return _rearranged(call("pad", x, widths, mode=mode, value=value), x, is_view=False)


def windows(
    x: Operand,
    sizes: Extents,
    axes: Extents | None = None,
    strides: Extents | None = None,
    dilations: Extents | None = None,
) -> Value:
    view = call("windows", x, sizes, axes=axes, strides=strides, dilations=dilations)
    return _rearranged(view, x, is_view=True)


def take(x: Operand, i: Operand, axis: int = 0, fill: Operand | None = None) -> Value:
    """An index out of range gives `fill`, and without one raises IndexError."""
    return _rearranged(call("take", x, i, axis, fill=fill), x, is_view=False)


def take_along(x: Operand, i: Operand, axis: int = -1, fill: Operand | None = None) -> Value:
    return _rearranged(call("take_along", x, i, axis, fill=fill), x, is_view=False)


_Fold = Literal["set", "add", "max", "min"]


def put(x: Operand, i: Operand, v: Operand, axis: int = 0, fn: _Fold = "set", drop: bool = False) -> Value:
    """A copy of x, with v combined in where `take` would read. `drop` skips the indices out of range."""
    return _rearranged(call("put", x, i, v, axis, fn=fn, drop=drop), x, is_view=False)


def put_along(
    x: Operand, i: Operand, v: Operand, axis: int = -1, fn: _Fold = "set", drop: bool = False
) -> Value:
    return _rearranged(call("put_along", x, i, v, axis, fn=fn, drop=drop), x, is_view=False)


def cumsum(x: Operand, axis: int = -1) -> Value:
    return call("cumsum", x, axis)


def cumprod(x: Operand, axis: int = -1) -> Value:
    return call("cumprod", x, axis)


def cummax(x: Operand, axis: int = -1) -> Value:
    return call("cummax", x, axis)


def cummin(x: Operand, axis: int = -1) -> Value:
    return call("cummin", x, axis)


def logcumsumexp(x: Operand, axis: int = -1) -> Value:
    return call("logcumsumexp", x, axis)


def sort(x: Operand, axis: int = -1, descending: bool = False) -> Value:
    return _rearranged(call("sort", x, axis, descending), x, is_view=False)


def argsort(x: Operand, axis: int = -1, descending: bool = False) -> Value:
    return call("argsort", x, axis, descending)


def topk(x: Operand, k: Extent, axis: int = -1) -> Value:
    return _rearranged(call("topk", x, k, axis), x, is_view=False)


def argtopk(x: Operand, k: Extent, axis: int = -1) -> Value:
    return call("argtopk", x, k, axis)


def grad(y: Operand, x: Operand, dy: Operand = 1) -> Value:
    """The gradient of `sum(y * dy)` with respect to x, a float value that y was computed from."""
    return _new_array(call("grad", y, x, dy))


def detach(x: Operand) -> Value:
    """The same values, through which no gradient flows."""
    return _rearranged(call("detach", x), x, is_view=True)


def uniform(shape: Extents, seed: Operand, stream: Operand = 0) -> Value:
    """In [0, 1). `seed` and `stream` are integers, or arrays of one."""
    return _new_array(call("uniform", shape, seed, stream))


def normal(shape: Extents, seed: Operand, stream: Operand = 0) -> Value:
    return _new_array(call("normal", shape, seed, stream))
