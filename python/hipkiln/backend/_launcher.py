"""Runs a region: allocates its results through PyTorch, and calls its program."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import _disable_current_modes

import hipkiln

from .._core import IndexError as BadIndex
from .._core import SpecError
from ._program import Region, write_program
from ._report import record_refused
from ._sizes import MOST_REMEMBERED, evaluate

_Allocation = tuple[str, list[int], list[int], torch.dtype]


class Launcher:
    def __init__(self, region: Region) -> None:
        self._region = region
        self.program = write_program(region)
        self._specialised = functools.lru_cache(MOST_REMEMBERED)(self._specialise)
        self._was_refused = False

    def _specialise(self, sizes: tuple[int, ...]) -> tuple[str, dict[str, Any], list[_Allocation]]:
        program = self.program
        bound = dict(zip(program.symbols, sizes, strict=True))

        def whole(formulas: Sequence[Any]) -> list[int]:
            return [int(evaluate(formula, bound)) for formula in formulas]

        return (
            program.template.format(*whole(program.extents)),
            {name: kind(evaluate(formula, bound)) for name, (formula, kind) in program.scalars.items()},
            [(name, whole(y.shape), whole(y.strides), y.dtype) for name, y in program.outputs.items()],
        )

    def launch(self, sizes: tuple[int, ...], *inputs: Any) -> list[torch.Tensor]:
        """Takes the values of the program's symbols, and then the region's inputs."""
        # AOTAutograd watches a graph's first run through a dispatch mode, in which `fused` refuses to run.
        if torch._C._len_torch_dispatch_stack():
            with _disable_current_modes():
                return self.launch(sizes, *inputs)
        text, scalars, allocations = self._specialised(sizes)
        device = self._region.domain.device
        arguments = dict(scalars)
        for name, place in self.program.tensors.items():
            arguments[name] = inputs[place]
        for name, place in self.program.host_scalars.items():
            arguments[name] = inputs[place].item()
        results = []
        for name, shape, strides, dtype in allocations:
            arguments[name] = torch.empty_strided(shape, strides, dtype=dtype, device=device)
            results.append(arguments[name])
        try:
            hipkiln.fused(text, **arguments)  # type: ignore[attr-defined]
        except BadIndex:
            raise
        except SpecError as error:  # Nothing has run.
            self._note_refusal(str(error).partition("\n")[0])
            self._run_in_pytorch(inputs, results)
        return results

    def _note_refusal(self, reason: str) -> None:
        if not self._was_refused:
            self._was_refused = True
            record_refused(self._region, reason)
            warnings.warn(f"hipkiln refused a region, so it runs in PyTorch: {reason}", stacklevel=1)

    def _run_in_pytorch(self, inputs: Sequence[Any], results: Sequence[torch.Tensor]) -> None:
        region = self._region
        values = dict(zip(region.inputs, inputs, strict=True))
        for node in region.nodes:
            arguments, keywords = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*arguments, **keywords)
        for result, node in zip(results, region.outputs, strict=False):
            result.copy_(values[node])
        for target, node in region.updates.items():
            values[target].copy_(values[node])
