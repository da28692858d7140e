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


def _reduction(name: str, result: str) -> _Reduction:
    def reduce(
        x: Operand, axes: Extents | None = None, *, axis: Extents | None = None, keepdims: bool = True
    ) -> Value:
        return call(name, x, axes=axes, axis=axis, keepdims=None if keepdims is True else keepdims)

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = (
        f"{result}.\n\nOver all axes unless some are given. They stay, at size 1, unless `keepdims` is false."
    )
    return reduce


sum = _reduction("sum", "The sum. Integers stay exact")
mean = _reduction("mean", "The sum divided by the count")
prod = _reduction("prod", "The product. Integers stay exact")
min = _reduction("min", "The least element, or NaN if any is")
max = _reduction("max", "The greatest element, or NaN if any is")
l1 = _reduction("l1", "`sum(abs(x))`")
l2 = _reduction("l2", "`sqrt(sum(x * x))`")
logsumexp = _reduction("logsumexp", "`log(sum(exp(x)))`, without overflow")
argmin = _reduction("argmin", "The first least element's index, row-major over the axes. NaN wins")
argmax = _reduction("argmax", "The first greatest element's index, row-major over the axes. NaN wins")
any = _reduction("any", "Whether any element is nonzero")
all = _reduction("all", "Whether every element is nonzero")


def var(
    x: Operand,
    axes: Extents | None = None,
    *,
    axis: Extents | None = None,
    keepdims: bool = True,
    correction: float = 0,
) -> Value:
    """The sum of squared deviations, over the count less `correction`. The axes are as in `sum`."""
    return call("var", x, axes=axes, axis=axis, keepdims=keepdims, correction=correction)


def softmax(x: Operand, axis: int = -1) -> Value:
    """`exp(x) / sum(exp(x))` along an axis, without overflow."""
    return call("softmax", x, axis=axis)


def log_softmax(x: Operand, axis: int = -1) -> Value:
    """`x - log(sum(exp(x)))` along an axis, without overflow."""
    return call("log_softmax", x, axis=axis)


def cast(x: Operand, dtype: object) -> Value:
    """x in another dtype. A float truncates and saturates to an integer, and an integer wraps."""
    return _converted("cast", x, dtype)


def bitcast(x: Operand, dtype: object) -> Value:
    """The bits of an array, a cast or a view of one, as another dtype of that width."""
    return _converted("bitcast", x, dtype)


def arange(n: Extent) -> Value:
    """The integers from 0 to n - 1."""
    return _rearranged(call("arange", n), n, is_view=False)


def reshape(x: Operand, shape: Extents) -> Value:
    """The same elements in row-major order. One extent may be -1."""
    return _rearranged(call("reshape", x, shape), x, is_view=True)


def permute(x: Operand, axes: Extents) -> Value:
    """`numpy.transpose(x, axes)`."""
    return _rearranged(call("permute", x, axes), x, is_view=True)


def flip(x: Operand, axes: Extents | None = None, *, axis: Extents | None = None) -> Value:
    """Reverses the given axes, or else all."""
    return _rearranged(call("flip", x, axes=axes, axis=axis), x, is_view=True)


def broadcast(x: Operand, shape: Extents) -> Value:
    """`numpy.broadcast_to(x, shape)`."""
    return _rearranged(call("broadcast", x, shape), x, is_view=True)


def roll(x: Operand, shift: Extents, axis: Extents | None = None) -> Value:
    """`numpy.roll`: without an axis, it shifts the row-major order."""
    return _rearranged(call("roll", x, shift, axis=axis), x, is_view=False)


def concat(values: Sequence[Operand], axis: int = 0) -> Value:
    """Joins the values along an axis. Their types mix as in `where`."""
    joined = call("concat", values, axis=axis)
    dtypes = {value._dtype if isinstance(value, Value) else None for value in values}
    return _rearranged(joined, values[0], is_view=False) if len(dtypes) == 1 else joined


def pad(
    x: Operand,
    widths: Sequence[Sequence[Extent]],
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    value: Operand | None = None,
) -> Value:
    """Extends x. `widths` has a pair (before, after) for each of the last axes."""
    return _rearranged(call("pad", x, widths, mode=mode, value=value), x, is_view=False)


def windows(
    x: Operand,
    sizes: Extents,
    axes: Extents | None = None,
    strides: Extents | None = None,
    dilations: Extents | None = None,
) -> Value:
    """Sliding windows. Each of `axes` becomes the window's position, and the windows' own axes are appended.

    By default the axes are the last ones, and strides and dilations are 1.
    """
    view = call("windows", x, sizes, axes=axes, strides=strides, dilations=dilations)
    return _rearranged(view, x, is_view=True)


def take(x: Operand, i: Operand, axis: int = 0, fill: Operand | None = None) -> Value:
    """`numpy.take`. An index out of range gives `fill`, and without one raises IndexError."""
    return _rearranged(call("take", x, i, axis, fill=fill), x, is_view=False)


def take_along(x: Operand, i: Operand, axis: int = -1, fill: Operand | None = None) -> Value:
    """`numpy.take_along_axis`: i has x's rank, and the other axes broadcast. `fill` is as in `take`."""
    return _rearranged(call("take_along", x, i, axis, fill=fill), x, is_view=False)


_Fold = Literal["set", "add", "max", "min"]


def put(x: Operand, i: Operand, v: Operand, axis: int = 0, fn: _Fold = "set", drop: bool = False) -> Value:
    """A copy of x, with v combined in where `take` would read. `drop` skips the indices out of range."""
    return _rearranged(call("put", x, i, v, axis, fn=fn, drop=drop), x, is_view=False)


def put_along(
    x: Operand, i: Operand, v: Operand, axis: int = -1, fn: _Fold = "set", drop: bool = False
) -> Value:
    """As `put`, at the places that `take_along` would read."""
    return _rearranged(call("put_along", x, i, v, axis, fn=fn, drop=drop), x, is_view=False)


def cumsum(x: Operand, axis: int = -1) -> Value:
    """Inclusive running sums. Integers stay exact."""
    return call("cumsum", x, axis)


def cumprod(x: Operand, axis: int = -1) -> Value:
    """Inclusive running products. Integers stay exact."""
    return call("cumprod", x, axis)


def cummax(x: Operand, axis: int = -1) -> Value:
    """The greatest element so far, at each place along an axis."""
    return call("cummax", x, axis)


def cummin(x: Operand, axis: int = -1) -> Value:
    """The least element so far, at each place along an axis."""
    return call("cummin", x, axis)


def logcumsumexp(x: Operand, axis: int = -1) -> Value:
    """`log(cumsum(exp(x)))`, without overflow."""
    return call("logcumsumexp", x, axis)


def sort(x: Operand, axis: int = -1, descending: bool = False) -> Value:
    """A stable sort in either direction. NaN is largest, and -0 ties with 0."""
    return _rearranged(call("sort", x, axis, descending), x, is_view=False)


def argsort(x: Operand, axis: int = -1, descending: bool = False) -> Value:
    """The indices that give `sort`'s order."""
    return call("argsort", x, axis, descending)


def topk(x: Operand, k: Extent, axis: int = -1) -> Value:
    """The first k elements of the descending order."""
    return _rearranged(call("topk", x, k, axis), x, is_view=False)


def argtopk(x: Operand, k: Extent, axis: int = -1) -> Value:
    """The indices of `topk`'s elements."""
    return call("argtopk", x, k, axis)


def grad(y: Operand, x: Operand, dy: Operand = 1) -> Value:
    """The gradient of `sum(y * dy)` with respect to x, a float value that y was computed from."""
    return _new_array(call("grad", y, x, dy))


def detach(x: Operand) -> Value:
    """The same values, through which no gradient flows."""
    return _rearranged(call("detach", x), x, is_view=True)


def uniform(shape: Extents, seed: Operand, stream: Operand = 0) -> Value:
    """Random numbers in [0, 1). `seed` and `stream` are integers, or arrays of one."""
    return _new_array(call("uniform", shape, seed, stream))


def normal(shape: Extents, seed: Operand, stream: Operand = 0) -> Value:
    """Standard normal numbers. `seed` and `stream` are as in `uniform`."""
    return _new_array(call("normal", shape, seed, stream))
