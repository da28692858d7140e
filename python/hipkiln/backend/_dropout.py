"""Dropout from the language's random numbers. PyTorch draws only the seed, so its generator decides all."""

from collections.abc import Sequence
from typing import Any

import torch

import hipkiln

from ._sizes import example


@torch.library.custom_op("hipkiln::uniform", mutates_args=())
def uniform(seed: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """A region normally computes this itself, and gets the same numbers."""
    result = seed.new_empty(shape, dtype=torch.float32)
    hipkiln.fused(f"y = uniform({list(shape)}, seed)", seed=seed, y=result)  # type: ignore[attr-defined]
    return result


@uniform.register_fake
def _(seed: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    return seed.new_empty(shape, dtype=torch.float32)


def dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    if train is False or not isinstance(p, float) or not 0 < p < 1 or not x.is_floating_point():
        return NotImplemented
    seed = torch.randint(-(2**63), 2**63 - 1, [1], device=x.device)
    # The numbers follow x's order in memory, so that the mask has x's strides and a vector shares a block.
    order = sorted(range(x.dim()), key=lambda axis: -example(x.stride(axis)))
    numbers = uniform(seed, [x.shape[axis] for axis in order])
    kept = numbers.permute([order.index(axis) for axis in range(x.dim())]) >= p
    return x * kept * (1 / (1 - p)), kept
