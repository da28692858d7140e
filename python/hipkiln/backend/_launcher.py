"""Hands a graph's regions to the extension, which prepares them all at once and runs each in one call."""

import functools
import hashlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import fx

from .._core import _prepare_regions, _Region
from ._program import Layout, Program, Region, write_program
from ._report import record_refused
from ._sizes import MOST_REMEMBERED, evaluate, symbols_in
from ._writer import DTYPE_NAMES


@dataclass(frozen=True)
class Specialised:
    """A program at one set of sizes, as the extension reads it."""

    name: str
    device: str
    gpu: int | None
    text: str
    is_dynamic: bool
    tensors: Sequence[tuple[str, int]]
    scalars: Sequence[tuple[str, int, Any]]  # After its place, a number of its type.
    outputs: Sequence[tuple[str, tuple[int, ...], tuple[int, ...], str]]
    if_refused: Callable[[str, Sequence[Any]], list[torch.Tensor]]
    tensor_type: type = torch.Tensor


class _Launcher:
    """Runs the regions that have one program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.regions: list[Region] = []
        self._was_refused = False
        layouts = [x for _, _, x in program.tensors] + [y for _, y in program.outputs]
        # Those that its plan depends on. The others, such as a step's number, bind at launch.
        self.symbols = symbols_in([*program.extents, *(n for x in layouts for n in x.shape + x.strides)])

    def specialise(self, value: Callable[[Any], Any]) -> tuple[Specialised, list[Any]]:
        """With the layouts that tracing predicts for its tensors."""
        program, device = self.program, self.program.device

        def sized(layout: Layout) -> tuple[tuple[int, ...], tuple[int, ...]]:
            return tuple(int(value(size)) for size in layout.shape), tuple(
                int(value(s)) for s in layout.strides
            )

        text = program.template.format(*(int(value(extent)) for extent in program.extents))
        outputs = [(name, *sized(y), DTYPE_NAMES[y.dtype]) for name, y in program.outputs]
        expected = [(DTYPE_NAMES[x.dtype], int(value(x.offset)), *sized(x)) for _, _, x in program.tensors]
        digest = hashlib.blake2b(repr((text, outputs, expected)).encode(), digest_size=4).hexdigest()
        first = len(self.regions[0].inputs)
        numbers = [(name, place, kind) for place, (name, _, kind) in enumerate(program.scalars, first)]
        is_host = device.type == "cpu"
        specialised = Specialised(
            name=f"region-{digest}",
            device="cpu" if is_host else f"{'hip' if torch.version.hip else 'cuda'}:{device.index}",
            gpu=None if is_host else device.index,
            text=text,
            is_dynamic=bool(self.symbols),
            tensors=[(name, place) for name, place, _ in program.tensors],
            scalars=[(name, place, kind(1)) for name, place, kind in (*program.host_scalars, *numbers)],
            outputs=outputs,
            if_refused=functools.partial(self._run_in_pytorch, outputs),
        )
        return specialised, expected

    def _run_in_pytorch(
        self, outputs: Sequence[Any], reason: str, inputs: Sequence[Any]
    ) -> list[torch.Tensor]:
        if not self._was_refused:
            self._was_refused, reason = True, reason.partition("\n")[0]
            for region in self.regions:
                record_refused(region, reason)
            warnings.warn(f"hipkiln refused a region, so it runs in PyTorch: {reason}", stacklevel=1)
        region = self.regions[0]
        values = dict(zip(region.inputs, inputs, strict=False))
        for node in region.nodes:
            arguments, keywords = fx.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*arguments, **keywords)
        results = [
            values[node].new_empty_strided(shape, strides).copy_(values[node])
            for node, (_, shape, strides, _) in zip(region.outputs, outputs, strict=False)
        ]
        for target, node in region.updates.items():
            values[target].copy_(values[node])
        return results


@dataclass(frozen=True)
class _WithNumbers:
    region: Any
    numbers: Sequence[Any]

    def launch(self, *inputs: Any) -> Any:
        return self.region.launch(*inputs, *self.numbers)


@dataclass(frozen=True)
class _Profiled:
    """Shows a region in PyTorch's profiler, under the name that its spec has in HIPKILN_RECORD."""

    region: Any
    name: str

    def launch(self, *inputs: Any) -> Any:
        with torch._C._profiler._RecordFunctionFast(f"hipkiln::{self.name}"):
            return self.region.launch(*inputs)


class Launchers:
    """Those of one graph. Equal layers share one, and so share its plans."""

    def __init__(self, symbols: Sequence[sympy.Symbol]) -> None:
        self._symbols = symbols
        self._places: dict[Program, int] = {}
        self._launchers: list[_Launcher] = []
        self._known: list[
            dict[tuple[int, ...], tuple[Any, str]]
        ] = []  # For each, its regions and their names.
        self._prepared = functools.lru_cache(MOST_REMEMBERED)(self._prepare)

    def add(self, region: Region) -> int:
        """Gives its place in what `at` returns."""
        program = write_program(region, self._symbols)
        place = self._places.setdefault(program, len(self._places))
        if place == len(self._launchers):
            self._launchers.append(_Launcher(program))
            self._known.append({})
        self._launchers[place].regions.append(region)
        return place

    def at(self, sizes: tuple[int, ...]) -> Sequence[Any]:
        """For these values of the symbols, objects whose `launch` maps a region's inputs to its results."""
        plain, profiled = self._prepared(sizes)
        return profiled if torch.autograd.profiler._is_profiler_enabled else plain

    def _prepare(self, sizes: tuple[int, ...]) -> tuple[list[Any], list[_Profiled]]:
        bound = dict(zip(self._symbols, sizes, strict=True))
        value = functools.lru_cache(None, typed=True)(lambda formula: evaluate(formula, bound))
        plain, profiled, expectations = [], [], []
        for launcher, known in zip(self._launchers, self._known, strict=True):
            key = tuple(bound[symbol] for symbol in launcher.symbols)
            if (found := known.get(key)) is None:
                if len(known) >= MOST_REMEMBERED:
                    known.clear()
                specialised, expected = launcher.specialise(value)
                found = known[key] = _Region(specialised), specialised.name
                expectations.append((found[0], expected))
            region, name = found
            numbers = [kind(value(formula)) for _, formula, kind in launcher.program.scalars]
            plain.append(_WithNumbers(region, numbers) if numbers else region)
            profiled.append(_Profiled(plain[-1], name))
        _prepare_regions(expectations)
        return plain, profiled
