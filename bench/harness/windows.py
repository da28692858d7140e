"""A reduction over 2-D windows in the two ways that a PyTorch user has: a library call, or shifted slices."""

import ast
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Widths = Sequence[Sequence[int]]


def pad(x: Tensor, widths: Widths, mode: str = "constant", value: float = 0) -> Tensor:
    flat = [width for pair in widths[::-1] for width in pair]
    if mode == "constant":
        return F.pad(x, flat, value=value)
    mode = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    if len(widths) == 3 and flat[:2] == [0, 0]:  # Channels last.
        return F.pad(x.movedim(-1, -3), flat[2:], mode).movedim(-3, -1)
    return F.pad(x, flat, mode)


def is_call(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names


class WindowCalls(ast.NodeTransformer):
    """Makes `sum(windows(pad(x, ...), ...) * w, axes=[-2, -1], keepdims=False)` call `over_windows`."""

    def visit_Call(self, node: Any) -> Any:
        self.generic_visit(node)
        keywords = sorted(map(ast.unparse, node.keywords))
        if not is_call(node, "sum", "mean", "max", "min") or keywords != ["axes=[-2, -1]", "keepdims=False"]:
            return node
        terms: Any = node.args[0]
        weights: ast.expr = ast.Constant(None)
        if isinstance(terms, ast.BinOp) and isinstance(terms.op, ast.Mult) and node.func.id == "sum":
            terms, weights = terms.left, terms.right
        if not is_call(terms, "windows") or any(each.arg == "dilations" for each in terms.keywords):
            return node
        x, sizes = terms.args
        padding = []
        if is_call(x, "pad"):
            x, padding = x.args[0], [ast.keyword("widths", x.args[1]), *x.keywords]
        arguments = [ast.Constant(node.func.id), x, weights, sizes]
        return ast.Call(ast.Name("over_windows", ast.Load()), arguments, terms.keywords + padding)


def by_slices(
    fn: str,
    x: Tensor,
    weights: Tensor | None,
    sizes: list[int],
    axes: list[int],
    strides: Sequence[int] = (1, 1),
    **padding: Any,
) -> Tensor:
    x = pad(x, **padding) if padding else x
    if fn in ("sum", "mean") and not x.is_floating_point():
        x = x.int()
    terms = []
    for place in itertools.product(range(sizes[0]), range(sizes[1])):
        index = [slice(None)] * x.ndim
        for axis, first, size, stride in zip(axes, place, sizes, strides, strict=True):
            index[axis] = slice(first, x.shape[axis] - size + first + 1, stride)
        terms.append(x[tuple(index)] if weights is None else x[tuple(index)] * weights[(..., *place)])
    total: Tensor = functools.reduce({"max": torch.maximum, "min": torch.minimum}.get(fn, torch.add), terms)
    return total / len(terms) if fn == "mean" else total


def by_library(
    fn: str,
    x: Tensor,
    weights: Tensor | None,
    sizes: list[int],
    axes: list[int],
    strides: Sequence[int] = (1, 1),
    **padding: Any,
) -> Tensor:
    if (
        x.ndim != 4
        or axes not in ([2, 3], [1, 2])
        or fn == "min"
        or (weights is not None and weights.ndim != 2)
    ):
        return by_slices(fn, x, weights, sizes, axes, strides, **padding)
    # The call pads by itself where it can.
    widths = [[0, 0]] * (4 - len(padding.get("widths", []))) + padding.get("widths", [])
    margins = [widths[axis][0] for axis in axes]
    filler = -math.inf if fn == "max" and x.is_floating_point() else 0
    is_plain = padding.get("mode", "constant") == "constant" and padding.get("value", 0) == filler
    if padding and not (
        is_plain and all(widths[a] == [widths[a][0] if a in axes else 0] * 2 for a in range(4))
    ):
        x, margins = pad(x, **padding), [0, 0]
    images = x if axes == [2, 3] else x.permute(0, 3, 1, 2)
    if weights is not None:
        channels = images.shape[1]
        filters = weights.expand(channels, 1, *sizes).contiguous()
        y = F.conv2d(images.to(weights.dtype), filters, None, strides, margins, groups=channels)
    else:
        real = images if x.is_floating_point() else images.float()
        if fn == "max":
            y = F.max_pool2d(real, sizes, strides, margins).to(x.dtype)
        else:
            y = F.avg_pool2d(real, sizes, strides, margins, divisor_override=1 if fn == "sum" else None)
    return y if axes == [2, 3] else y.permute(0, 2, 3, 1)
