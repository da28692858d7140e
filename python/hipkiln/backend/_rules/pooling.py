"""Pooling over the last two axes."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from .._writer import Operand, Writer, cast, require
from .table import rule

# A larger window's gradient would be too many terms.
_MOST_OVERLAPS = 9


def _pair(values: Sequence[Any]) -> list[int]:
    require(all(isinstance(value, int) for value in values), "a dynamic window")
    return [values[0], values[-1]]


class _Window:
    def __init__(
        self, x: Operand, size: Any, stride: Any, padding: Any, ceil_mode: bool, dilation: Any = (1,)
    ) -> None:
        require(x.dtype.is_floating_point, "pooling of integers")
        require(not ceil_mode and _pair(dilation) == [1, 1], "dilated or overhanging windows")
        self.size, self.stride, self.padding = _pair(size), _pair(stride or size), _pair(padding)

    def over(self, x: Operand, outside: str) -> str:
        padded = f"pad({x}, {[[width, width] for width in self.padding]}, value={outside})"
        return f"windows({padded}, {self.size}, strides={self.stride})"


@rule("avg_pool2d")
def _average_pool(
    w: Writer,
    x: Operand,
    size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_pad: bool,
    divisor: Any,
) -> str:
    window = _Window(x, size, stride, padding, ceil_mode)
    require(divisor is None and (count_pad or window.padding == [0, 0]), "a divisor other than the area")
    return w.rounded(f"mean({window.over(x, '0.0')}, axes=[-2, -1], keepdims=False)", w.dtype)


@rule("max_pool2d_with_indices")
def _max_pool(
    w: Writer, x: Operand, size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> tuple[str, str]:
    window = _Window(x, size, stride, padding, ceil_mode, dilation)
    arguments = f"({w.let(window.over(x, '-inf'))}, axes=[-2, -1], keepdims=False)"
    winner = w.let(f"argmax{arguments}")
    rows, columns = map(w.extent, w.result.shape[-2:])
    top = f"arange({rows})[:, None] * {window.stride[0]} - {window.padding[0]}"
    left = f"arange({columns}) * {window.stride[1]} - {window.padding[1]}"
    # The padding wins only where all is −inf, and there PyTorch names the first element inside.
    row = f"maximum({top} + {winner} // {window.size[1]}, 0)"
    column = f"maximum({left} + {winner} % {window.size[1]}, 0)"
    place = f"{row} * {w.number(x.shape[-1], torch.int64)} + {column}"
    return w.rounded(f"max{arguments}", w.dtype), cast(place, torch.int64)


@rule("max_pool2d_with_indices_backward")
def _max_pool_gradient(
    w: Writer,
    gradient: Operand,
    x: Operand,
    size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    winners: Operand,
) -> str:
    """Each element asks the windows that may cover it, since a repeatable scatter needs a sort on a GPU."""
    window = _Window(x, size, stride, padding, ceil_mode, dilation)
    overlaps = [-(-extent // step) for extent, step in zip(window.size, window.stride, strict=True)]
    require(overlaps[0] * overlaps[1] <= _MOST_OVERLAPS, "many overlapping windows")
    positions = [f"arange({w.extent(extent)})" for extent in x.shape[-2:]]
    place = w.let(f"{positions[0]}[:, None] * {w.number(x.shape[-1], torch.int64)} + {positions[1]}")

    def candidate(axis: int, back: int) -> str:
        index = w.let(f"({positions[axis]} + {window.padding[axis]}) // {window.stride[axis]} - {back}")
        return w.let(f"where({index} < 0, {w.number(gradient.shape[axis - 2], torch.int64)}, {index})")

    terms = []
    for up, left in itertools.product(*map(range, overlaps)):
        row, column = candidate(0, up), candidate(1, left)
        winner, share = (
            f"take(take({tensor}, {row}, axis=-2, fill={fill}), {column}, axis=-1, fill={fill})"
            for tensor, fill in ((winners, "-1"), (gradient, "0.0"))
        )
        terms.append(f"where({winner} == {place}, {share}, 0.0)")
    return w.rounded(" + ".join(terms), w.dtype)
