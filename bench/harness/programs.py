"""A fused program as a PyTorch function. The language is a subset of Python, so the text itself runs."""

import ast
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cases import Case, Unsupported
from .indexing import functions_on
from .tensors import DTYPES, Tensors
from .windows import WindowCalls, by_library, by_slices, pad


def reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axes: Sequence[int] | None = None, keepdims: bool = True) -> Tensor:
        return function(x, list(range(x.ndim) if axes is None else axes), keepdim=keepdims)

    return reduce


def stored(value: Tensor, dtype: torch.dtype) -> Tensor:
    """A store saturates, where PyTorch's conversion would wrap or give NaN."""
    if value.dtype != dtype and dtype != torch.bool and (dtype.itemsize == 1 or not dtype.is_floating_point):
        limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        value = value.clamp(limits.min, limits.max)
    return value.to(dtype).contiguous()


SAME_IN_TORCH = """abs clip cos erf exp floor log log1p pow relu reshape round rsqrt
    sigmoid sin sqrt tanh where"""
FUNCTIONS: dict[str, Any] = {
    **{name: getattr(torch, name) for name in SAME_IN_TORCH.split()},
    "maximum": lambda x, low: x.maximum(low) if torch.is_tensor(low) else x.clamp(min=low),
    "minimum": lambda x, high: x.minimum(high) if torch.is_tensor(high) else x.clamp(max=high),
    "cast": lambda x, dtype: x.to(DTYPES[dtype]),
    "silu": F.silu,
    "gelu": F.gelu,
    "sum": reduction(torch.sum),
    "mean": reduction(torch.mean),
    "max": reduction(torch.amax),
    "min": reduction(torch.amin),
    "logsumexp": reduction(torch.logsumexp),
    "var": reduction(lambda x, axes, keepdim: torch.var(x, axes, correction=0, keepdim=keepdim)),
    "concat": lambda parts, axis: torch.cat(parts, axis),
    "flip": lambda x, axes: x.flip(axes),
    "pad": pad,
    "permute": torch.permute,
    "roll": lambda x, shift, axis: x.roll(shift, axis),
    "size": lambda x, axis: x.shape[axis],
    "inf": math.inf,
}


class CountTruths(ast.NodeTransformer):
    """PyTorch doesn't subtract bools."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub) and isinstance(node.right, ast.Compare):
            node.right = ast.Call(ast.Attribute(node.right, "char", ast.Load()), [], [])
        return node


def names_read_first(tree: ast.Module) -> set[str]:
    read: set[str] = set()
    assigned: set[str] = set()
    for statement in tree.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        read |= {name.id for name in names if isinstance(name.ctx, ast.Load)} - assigned
        assigned |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return read


def values_of(case: Case, slices: bool) -> tuple[Callable[[Tensors], Tensors], set[str]]:
    """The outputs before they are stored, and the names of the tensors that are read."""
    tree = CountTruths().visit(WindowCalls().visit(ast.parse(case.spec["program"])))
    scope: dict[str, Any] = (
        FUNCTIONS | {"over_windows": by_slices if slices else by_library} | functions_on(case.device)
    )
    scope |= case.spec.get("scalars", {})
    read = names_read_first(tree)
    inputs = read & {layout.name for layout in case.tensors}
    goes_back = any(
        isinstance(node, ast.Slice) and isinstance(node.step, ast.UnaryOp) for node in ast.walk(tree)
    )
    if goes_back or read - inputs - set(scope):
        raise Unsupported
    results = ", ".join(f"{layout.name!r}: {layout.name}" for layout in case.tensors if layout.is_output)
    lines = [f"{name} = _tensors[{name!r}]" for name in sorted(inputs)]
    lines += [*map(ast.unparse, tree.body), f"return {{{results}}}"]
    exec("\n    ".join(["def _values(_tensors):", *lines]), scope)
    return scope["_values"], inputs


def program_call(case: Case, slices: bool = False) -> Callable[[Tensors], Tensors]:
    values, inputs = values_of(case, slices)
    dtypes = {layout.name: DTYPES[layout.dtype] for layout in case.tensors}

    def call(t: Tensors) -> Tensors:
        return {
            name: t[name].copy_(value) if name in inputs else stored(value, dtypes[name])
            for name, value in values(t).items()
        }

    return call


def sliced_call(case: Case) -> Callable[[Tensors], Tensors]:
    if case.op != "fused" or "windows(" not in case.spec["program"]:
        raise Unsupported
    return program_call(case, slices=True)
