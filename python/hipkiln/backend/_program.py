"""Makes one fused program of a region's nodes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import fx

from ._sizes import expression, symbols_in
from ._translation import Domain, tensors_of, value_of, write_node
from ._writer import Operand, Writer, cast


@dataclass(frozen=True)
class Region:
    domain: Domain
    inputs: Sequence[fx.Node]
    nodes: Sequence[fx.Node]  # Each after its operands.
    outputs: Sequence[fx.Node]
    updates: Mapping[fx.Node, fx.Node]  # An input, and the node whose value replaces its elements.


@dataclass(frozen=True)
class Layout:
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class Program:
    """Names go by position, so equal layers have the same text, and so the same plan."""

    template: str  # For `str.format`, with the values of `extents`.
    extents: Sequence[sympy.Expr]
    scalars: Mapping[str, tuple[sympy.Expr, type]]
    tensors: Mapping[str, int]  # With its place among the region's inputs.
    host_scalars: Mapping[str, int]  # Tensors of rank 0 on the host, beside those of a GPU.
    outputs: Mapping[str, Layout]  # The region's, and after them any that only the language needs.
    symbols: Sequence[sympy.Symbol]


def _layout(tensor: torch.Tensor) -> Layout:
    def formulas(sizes: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(size if isinstance(size, int) else expression(size) for size in sizes)

    return Layout(formulas(tensor.shape), formulas(tensor.stride()), tensor.dtype)


def write_program(region: Region) -> Program:
    w = Writer(region.domain.is_f64)
    operands: dict[fx.Node, Any] = {}
    tensors, host_scalars = {}, {}
    for place, node in enumerate(region.inputs):
        if not tensors_of(node):
            continue
        value, name = value_of(node), f"x{place}"
        if value.device == region.domain.device:
            tensors[name], text = place, name
        else:
            host_scalars[name] = place
            text = name if value.dtype == torch.float64 else cast(name, value.dtype)
        operands[node] = Operand.like(value, text)
    for node in region.nodes:
        operands[node] = write_node(w, node, operands.__getitem__)

    outputs = {f"y{place}": _layout(value_of(node)) for place, node in enumerate(region.outputs)}
    w.lines += [f"{name} = {operands[node]}" for name, node in zip(outputs, region.outputs, strict=True)]
    w.lines += [f"{operands[target]} = {operands[node]}" for target, node in region.updates.items()]

    # An op such as full_like names a tensor without reading it, and a call may give only what is used.
    used = set(re.findall(r"\b[xs]\d+\b", "\n".join(w.lines)))
    tensors = {name: place for name, place in tensors.items() if name in used}
    dtypes = [value_of(region.inputs[place]).dtype for place in tensors.values()]
    if region.domain.is_f64 and torch.float64 not in dtypes + [layout.dtype for layout in outputs.values()]:
        outputs["makes_f64"] = Layout((), (), torch.float64)
        w.lines.append("makes_f64 = 0.0")

    sizes = [size for layout in outputs.values() for size in layout.shape + layout.strides]
    return Program(
        template="\n".join(w.lines),
        extents=list(w.extents),
        scalars={name: scalar for scalar, name in w.scalars.items() if name in used},
        tensors=tensors,
        host_scalars={name: place for name, place in host_scalars.items() if name in used},
        outputs=outputs,
        symbols=symbols_in([*w.extents, *(formula for formula, _ in w.scalars), *sizes]),
    )
