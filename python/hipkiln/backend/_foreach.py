"""Writes the ops on lists of tensors, which optimisers use, as one op for each entry."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def _add_scaled(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, a, b, value=1: function(x, a, b, value=value)


def _norm(x: torch.Tensor, order: float = 2, dtype: torch.dtype | None = None) -> torch.Tensor:
    return torch.linalg.vector_norm(x, order, dtype=dtype)


_BINARY = ("List", "Scalar", "ScalarList")

# An op's name after `_foreach_`, what it does to an entry, and the overloads for which that holds.
_OPS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "add": (torch.add, (*_BINARY, "Tensor")),
    "sub": (torch.sub, _BINARY),
    "mul": (torch.mul, (*_BINARY, "Tensor")),
    "div": (torch.div, (*_BINARY, "Tensor")),
    "pow": (torch.pow, (*_BINARY, "ScalarAndTensor")),
    "lerp": (torch.lerp, _BINARY),
    "maximum": (torch.clamp_min, _BINARY),
    "minimum": (torch.clamp_max, _BINARY),
    "clamp_min": (torch.clamp_min, _BINARY),
    "clamp_max": (torch.clamp_max, _BINARY),
    "addcmul": (_add_scaled(torch.addcmul), ("Scalar", "ScalarList")),
    "addcdiv": (_add_scaled(torch.addcdiv), ("Scalar", "ScalarList")),
    "norm": (_norm, ("Scalar",)),
    "copy": (torch.ops.aten.copy.default, ("default",)),
} | {name: (getattr(torch, name), ("default",)) for name in "abs neg sign sqrt rsqrt reciprocal".split()}


def _for_each(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> list[torch.Tensor]:
    count = next(len(argument) for argument in arguments if isinstance(argument, (list, tuple)))
    columns = [given if isinstance(given, (list, tuple)) else [given] * count for given in arguments]
    return [function(*entries, **keywords) for entries in zip(*columns, strict=True)]


def foreach_decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        getattr(getattr(torch.ops.aten, f"_foreach_{name}"), overload): functools.partial(_for_each, function)
        for name, (function, overloads) in _OPS.items()
        for overload in overloads
    }
