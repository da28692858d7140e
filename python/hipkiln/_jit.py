"""hipkiln.jit: runs a Python function on traced values, and makes a fused program of what they record."""

import functools
import inspect
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, overload

from ._core import _call_traced, _Program
from ._values import Step, Value, as_value

_MOST_TRACES = 1024

# A graph of torch.compile names a function by its number.
TRACERS: weakref.WeakValueDictionary[int, "Tracer"] = weakref.WeakValueDictionary()
_numbers = itertools.count()

# From the new arrays, as the extension gives them, and the arguments, to what the function returns.
Arrange = Callable[[Any, tuple[Any, ...]], Any]


def _needed_steps(parameters: list[Step], results: list[Step]) -> list[Step]:
    """The parameters, and then the other steps in the order in which the function made them."""
    seen, pending, others = set(parameters), list(results), []
    while pending:
        step = pending.pop()
        if step in seen:
            continue
        if step.pattern is None:
            raise TypeError(
                "a traced value comes from another call: pass it as an argument, and don't keep it"
            )
        seen.add(step)
        others.append(step)
        pending.extend(step.operands)
    return parameters + sorted(others, key=lambda step: step.serial)


def _arrangement(returned: object, sources: list[int | None]) -> Arrange | None:
    """`sources` has, for each value returned, the updated argument that it is. None if `made` will do."""
    new = sources.count(None)
    is_sequence = isinstance(returned, (tuple, list))
    if new == len(sources) and (not is_sequence or (type(returned) is tuple and new > 1)):
        return None
    pack = getattr(type(returned), "_make", list if isinstance(returned, list) else tuple)

    def arrange(made: Any, arguments: tuple[Any, ...]) -> Any:
        arrays = iter(made if new > 1 else (made,))
        values = [next(arrays) if source is None else arguments[source] for source in sources]
        return pack(values) if is_sequence else values[0]

    return arrange


class Tracer:
    """The extension calls it with all arguments in one row: those with names, and then those of *args."""

    def __init__(self, function: Callable[..., object], deterministic: bool) -> None:
        self.function, self.deterministic = function, deterministic
        self.parameters = list(inspect.signature(function).parameters.values())
        if any(p.kind is p.VAR_KEYWORD for p in self.parameters):
            raise TypeError("hipkiln.jit takes no function with **keywords")
        self.named = [p for p in self.parameters if p.kind is not p.VAR_POSITIONAL]
        self.rest = [p for p in self.parameters if p.kind is p.VAR_POSITIONAL]
        self.programs: dict[tuple[object, ...], tuple[Any, Arrange | None]] = {}
        self.number = next(_numbers)
        TRACERS[self.number] = self

    def name_of(self, place: int) -> str:
        return (
            self.named[place].name
            if place < len(self.named)
            else f"{self.rest[0].name}_{place - len(self.named)}"
        )

    def call(self, arguments: Sequence[object]) -> object:
        pairs = list(zip(self.named, arguments, strict=False))
        positional = [argument for p, argument in pairs if p.kind is not p.KEYWORD_ONLY]
        keywords = {p.name: argument for p, argument in pairs if p.kind is p.KEYWORD_ONLY}
        return self.function(*positional, *arguments[len(pairs) :], **keywords)

    def call_inside_another(self, arguments: tuple[object, ...], odd_place: int) -> object:
        odd = arguments[odd_place]
        if any(isinstance(entry, Value) for entry in (odd if isinstance(odd, (tuple, list)) else (odd,))):
            return self.call(arguments)
        raise TypeError(
            f"'{self.name_of(odd_place)}' must be an array of NumPy, PyTorch or CuPy, a list of them, "
            f"a number, a bool, None, a string or a tuple of integers, not {type(odd).__name__}"
        )

    def trace(self, kinds: tuple[object, ...]) -> tuple[Any, Arrange | None]:
        """A kind is ~rank for an array, Ellipsis for a number, `list` for arrays, or else the argument."""
        parameters = [Step(None) for _ in kinds]
        arguments = list(kinds)
        for place, kind in enumerate(kinds):
            if kind is ...:
                arguments[place] = Value(parameters[place], is_array=False)
            elif type(kind) is int:
                arguments[place] = Value(parameters[place], is_array=True, rank=~kind)
            elif kind is list:
                arguments[place] = Value(parameters[place], is_array=True, is_list=True)
        returned = self.call(list(arguments))

        updated = {
            place: value
            for place, value in enumerate(arguments)
            if isinstance(value, Value) and value._step is not parameters[place]
        }
        places = {id(value): place for place, value in updated.items()}
        entries = returned if isinstance(returned, (tuple, list)) else [] if returned is None else [returned]
        values = [as_value(entry) for entry in entries]
        new = [value for value in values if id(value) not in places]
        steps = _needed_steps(parameters, [value._step for value in [*updated.values(), *new]])
        ids = {step: number for number, step in enumerate(steps)}
        program = _Program(
            len(parameters),
            [
                (
                    step.pattern or self.name_of(ids[step]),
                    [ids[operand] for operand in step.operands],
                    step.place,
                )
                for step in steps
            ],
            [(place, ids[value._step]) for place, value in updated.items()],
            [(ids[value._step], value._dtype) for value in new],
            self.deterministic,
        )
        if len(self.programs) >= _MOST_TRACES:
            self.programs.clear()
        entry = self.programs[kinds] = (
            program,
            _arrangement(returned, [places.get(id(value)) for value in values]),
        )
        return entry


def _entry_point(tracer: Tracer) -> Any:
    """A function with the same parameters, since binding them with inspect would take as long as the call."""
    bare = [p.replace(default=p.empty, annotation=p.empty) for p in tracer.parameters]
    passed = [p.name for p in tracer.named] + [f"*{p.name}" for p in tracer.rest]
    target = "_" * max(map(len, passed), default=0) + "call"  # Longer than any parameter's name.
    scope = {target: functools.partial(_call_traced, tracer, tracer.programs)}
    exec(f"def entry{inspect.Signature(bare)}: return {target}({', '.join(passed)})", scope)
    entry: Any = scope["entry"]
    optional = [p for p in tracer.named if p.default is not p.empty]
    entry.__defaults__ = tuple(p.default for p in optional if p.kind is not p.KEYWORD_ONLY)
    entry.__kwdefaults__ = {p.name: p.default for p in optional if p.kind is p.KEYWORD_ONLY}
    return entry


@overload
def jit(function: Callable[..., object], /, *, deterministic: bool = True) -> Callable[..., Any]: ...
@overload
def jit(*, deterministic: bool = True) -> Callable[[Callable[..., object]], Callable[..., Any]]: ...


def jit(function: Callable[..., object] | None = None, /, *, deterministic: bool = True) -> Any:
    """Makes a fused program of a function that is written with operators and the functions of hipkiln.expr.

    The result takes arrays and numbers. The function itself runs only once for each combination of its
    arrays' ranks and its constants: bools, None, strings and tuples of integers.

    With deterministic=False, `put` may add floats in any order. Where one such function calls another, the
    outermost decides.
    """
    if not isinstance(deterministic, bool):
        raise TypeError(f"'deterministic' must be a bool, not {type(deterministic).__name__}")
    if function is None:
        return functools.partial(jit, deterministic=deterministic)
    return functools.wraps(function)(_entry_point(Tracer(function, deterministic)))
