"""Gathers and scatters."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from .._sizes import Size, same_size
from .._writer import Operand, Writer, require, subscript
from .table import rule


def _from_start(w: Writer, index: object, length: Size) -> str:
    """For the ops that refuse a negative index, which the language would count from the end."""
    return f"where({index} < 0, {index} - {w.number(length, torch.int64)}, {index})"


def _after_put(w: Writer, text: str, function: str) -> str:
    """Only a sum needs rounding, and without a cast the library can update an input at just those places."""
    return text if function == "set" else w.rounded(text, w.dtype)


def _as_vector(index: Operand) -> str:
    return f"reshape({index}, [-1])"


@rule("embedding")
def _embedding(w: Writer, table: Operand, index: Operand, *_: Any) -> str:
    return f"take({table}, {_from_start(w, index, table.shape[0])}, axis=0)"


@rule("embedding_dense_backward")
def _embedding_gradient(
    w: Writer, gradient: Operand, index: Operand, rows: Size, padding: Size, scale_by_frequency: bool
) -> str:
    require(not scale_by_frequency, "scaling by frequency")
    kept = f"where({index} == {w.number(padding, torch.int64)}, {w.number(rows, torch.int64)}, {index})"
    zeros = w.broadcast(w.converted(0, w.dtype))
    return w.rounded(f"put({zeros}, {kept}, {gradient}, axis=0, fn='add', drop=True)", w.dtype)


@rule("index_select")
def _index_select(w: Writer, x: Operand, dim: int, index: Operand) -> str:
    axis = x.axis(dim)
    return f"take({x}, {_from_start(w, _as_vector(index), x.shape[axis])}, axis={axis})"


def _put_slices(w: Writer, x: Operand, dim: int, index: Operand, updates: str, function: str) -> str:
    axis = x.axis(dim)
    places = _from_start(w, _as_vector(index), x.shape[axis])
    return _after_put(w, f"put({x}, {places}, {updates}, axis={axis}, fn='{function}')", function)


@rule("index_add")
def _index_add(w: Writer, x: Operand, dim: int, index: Operand, source: Operand, alpha: Any) -> str:
    return _put_slices(w, x, dim, index, w.rounded(f"{source} * {w.operand(alpha, w.dtype)}", w.dtype), "add")


@rule("index_copy")
def _index_copy(w: Writer, x: Operand, dim: int, index: Operand, source: Operand) -> str:
    return _put_slices(w, x, dim, index, source.text, "set")


def _cropped(w: Writer, x: Operand, index: Operand, but_axis: int | None = None) -> str:
    """Where the language would broadcast a smaller index, PyTorch uses only a corner of the tensor."""
    require(x.rank == index.rank, "an index of another rank")
    text = x.text
    for axis, (size, used) in enumerate(zip(x.shape, index.shape, strict=True)):
        if axis != but_axis and not same_size(size, used):
            text = subscript(text, axis, f":{w.extent(used)}")
    return text


@rule("gather")
def _gather(w: Writer, x: Operand, dim: int, index: Operand, *_: Any) -> str:
    axis = x.axis(dim)
    return f"take_along({_cropped(w, x, index, axis)}, {_from_start(w, index, x.shape[axis])}, axis={axis})"


@rule("scatter.src scatter.value")
def _scatter(w: Writer, x: Operand, dim: int, index: Operand, source: Any, function: str = "set") -> str:
    axis = x.axis(dim)
    require(_cropped(w, x, index, axis) == x.text, "an index that covers only a corner")
    updates = _cropped(w, source, index) if isinstance(source, Operand) else w.converted(source, w.dtype)
    places = _from_start(w, index, x.shape[axis])
    return _after_put(w, f"put_along({x}, {places}, {updates}, axis={axis}, fn='{function}')", function)


@rule("scatter_add")
def _scatter_add(w: Writer, x: Operand, dim: int, index: Operand, source: Operand) -> str:
    return _scatter(w, x, dim, index, source, "add")


class _Subscript:
    """A subscript of integer tensors, as one index into x with the indexed axes merged."""

    def __init__(self, w: Writer, x: Operand, indices: Sequence[Operand | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        require(given, "a subscript without indices")
        require(all(i.dtype in (torch.int32, torch.int64) for i in given.values()), "a mask as an index")
        axes, others = list(given), [axis for axis in range(x.rank) if axis not in given]
        # As in NumPy, the index's axes come first unless the indexed ones are adjacent.
        self.axis = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        self.order = others[: self.axis] + axes + others[self.axis :]
        self.shape = [x.shape[axis] for axis in self.order]
        self.is_merged = len(axes) > 1
        if not self.is_merged:
            self.base, self.index = x.text, given[axes[0]].text
            return
        length = math.prod(x.shape[axis] for axis in axes)
        merged = [*self.shape[: self.axis], length, *self.shape[self.axis + len(axes) :]]
        self.base = f"reshape(permute({x}, {self.order}), {w.shape(merged)})"
        flat, is_valid = "0", "True"
        for axis, index in given.items():
            size = w.number(x.shape[axis], torch.int64)
            flat = w.let(f"{flat} * {size} + where({index} < 0, {index} + {size}, {index})")
            is_valid = w.let(f"{is_valid} & ({index} >= -{size}) & ({index} < {size})")
        self.index = f"where({is_valid}, {flat}, {w.number(length, torch.int64)})"

    def unmerged(self, w: Writer, text: str) -> str:
        if not self.is_merged:
            return text
        inverse = [self.order.index(axis) for axis in range(len(self.order))]
        return f"permute(reshape({text}, {w.shape(self.shape)}), {inverse})"


@rule("index.Tensor _unsafe_index.Tensor")
def _index(w: Writer, x: Operand, indices: Sequence[Operand | None]) -> str:
    at = _Subscript(w, x, indices)
    return f"take({at.base}, {at.index}, axis={at.axis})"


@rule("index_put _unsafe_index_put")
def _index_put(w: Writer, x: Operand, indices: Sequence[Operand | None], values: Operand, add: bool) -> str:
    at = _Subscript(w, x, indices)
    given = [index for index in indices if index is not None]
    require(values.rank <= x.rank - len(given) + max(index.rank for index in given), "values of higher rank")
    function, updates = "add" if add else "set", w.converted(values, w.dtype)
    text = f"put({at.base}, {at.index}, {updates}, axis={at.axis}, fn='{function}')"
    return _after_put(w, at.unmerged(w, text), function)
