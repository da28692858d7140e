"""The language's indices, scans, order and random numbers in PyTorch, with its rules for ties.

They give the values that ours are checked against. layer_calls.py has the calls that are timed.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def take(x: Tensor, i: Tensor, axis: int = 0) -> Tensor:
    return x[(slice(None),) * (axis % x.ndim) + (i.long(),)]


def put(x: Tensor, i: Tensor, v: Tensor, fn: str = "set") -> Tensor:
    """Of whole rows."""
    i, v = i.flatten().long(), v.reshape(i.numel(), *x.shape[1:])
    if fn == "add":
        return x.to(v.dtype).index_add(0, i, v)
    if fn != "set":
        raise ValueError(f"the benchmarks have no put with fn={fn!r}")
    turns = torch.arange(len(i), device=i.device)
    last = i.new_zeros(len(x)).scatter_reduce(0, i, turns, "amax")
    return x.index_copy(0, i, v[last[i]])


def ordered(part: int) -> Callable[..., Tensor]:
    return lambda x, axis=-1, descending=False: x.sort(stable=True, dim=axis, descending=descending)[part]


def first(part: int) -> Callable[..., Tensor]:
    return lambda x, k, axis=-1: ordered(part)(x, axis, descending=True).narrow(axis, 0, k)


def halves(number: Any) -> tuple[Any, Any]:
    return number & 0xFFFFFFFF, number >> 32 & 0xFFFFFFFF


def uniform(shape: Sequence[int], seed: int, stream: int = 0, *, device: str) -> Tensor:
    count = math.prod(shape)
    blocks = torch.arange((count + 3) // 4, device=device)
    (a, b), (c, d), (low_key, high_key) = (
        halves(blocks),
        halves(torch.full_like(blocks, stream)),
        halves(seed),
    )
    for turn in range(10):
        (a_low, a_high), (c_low, c_high) = halves(a * 0xD2511F53), halves(c * 0xCD9E8D57)
        keys = (low_key + turn * 0x9E3779B9) % 2**32, (high_key + turn * 0xBB67AE85) % 2**32
        a, b, c, d = c_high ^ b ^ keys[0], c_low, a_high ^ d ^ keys[1], a_low
    return (torch.stack([a, b, c, d], -1).flatten()[:count] >> 8).reshape(*shape) / 2**24


def functions_on(device: str) -> dict[str, Any]:
    return {
        "arange": lambda n: torch.arange(n, device=device),
        "broadcast": lambda x, shape: torch.as_tensor(x, device=device).expand(shape),
        "take": take,
        "take_along": lambda x, i, axis=-1: x.take_along_dim(i.long(), axis),
        "put": put,
        "cumsum": lambda x, axis=-1: x.cumsum(axis),
        "sort": ordered(0),
        "argsort": ordered(1),
        "topk": first(0),
        "argtopk": first(1),
        "uniform": lambda *arguments, **keywords: uniform(*arguments, **keywords, device=device),
    }
