"""The package's functions again, for the calls that the extension diverts.

These only sort the arguments as extension/arguments.cpp does. Running the call then finds what is wrong.
"""

import functools
import numbers
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._core import Output, SpecError, _kind_of, _op_functions
from .._jit import Tracer
from .._libraries import Library, library_of
from . import checks
from .call import Call, Result, Tensors, refusal
from .dispatch import execute, refuse_bad_writes, refuse_transforms
from .op_table import op_named
from .programs import outline_of

_library_of: Callable[[type], Library | None] = functools.cache(library_of)


def _tensor(name: str, value: object) -> Tensor:
    library = _library_of(type(value))
    if library is None:
        raise TypeError(f"'{name}' must be an array of NumPy, PyTorch or CuPy, not {type(value).__name__}")
    if not isinstance(value, Tensor):
        raise SpecError(f"tensor '{name}' is {library.name}'s, but another is PyTorch's")
    return value


def _setting(name: str, value: Any, kind: str) -> Any:
    """As one of Python's own values."""
    if isinstance(value, Tensor) and (
        checks.lacks_elements(value) or (value.requires_grad and torch.is_grad_enabled())
    ):
        raise refusal(name, "autograd or a tracer would lose it here: pass a number")
    if kind == "integers":
        return [operator.index(entry) for entry in (value if _is_sequence(value) else [value])]
    if isinstance(value, (str, bool)):
        return value
    if kind == "number" or not float(value).is_integer():
        return float(value)
    return bool(value) if kind == "boolean" and value in (0, 1) else int(value)


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__iter__") and getattr(value, "ndim", 1) > 0


def _add_result(
    call: Call,
    tensors: Tensors,
    name: str,
    value: object,
    reads_old: bool,
    dtype: Any = None,
    shape: Any = None,
) -> None:
    if value is False:
        if dtype is not None or shape is not None:
            raise SpecError(f"output '{name}' isn't computed, so it takes no dtype or shape")
        return
    if isinstance(value, Output):
        array, own_dtype, own_shape, alpha, beta = value._parts()
    else:
        array, own_dtype, own_shape, alpha, beta = None if value is True else value, None, None, 1.0, 0.0
    if dtype is not None or shape is not None:
        if (dtype is not None and own_dtype) or (shape is not None and own_shape is not None):
            raise SpecError(f"output '{name}': its dtype or shape is given twice")
        _, dtype, shape, _, _ = Output(dtype=dtype, shape=shape)._parts()
    dtype, shape = dtype or own_dtype, own_shape if shape is None else shape
    if array is None:
        call.results[name] = Result(None, dtype, shape, alpha, beta)
    elif dtype is not None or shape is not None:
        raise SpecError(f"output '{name}': give its array, or its dtype and shape")
    else:
        tensors[name] = _tensor(name, array)
        call.results[name] = Result(name, None, None, alpha, beta, reads_old or beta != 0)


def _checked(call: Call, tensors: Tensors) -> tuple[Call, Tensors]:
    refuse_transforms(tensors)
    refuse_bad_writes(call, tensors)
    return call, tensors


def _packed(results: list[Any]) -> Any:
    return tuple(results) if len(results) > 1 else results[0] if results else None


def call_op(name: str, /, *positional: object, **keywords: object) -> Any:
    op = op_named(name)
    arguments = dict(zip(op.positional, positional, strict=False), **keywords)
    arguments = {key: value for key, value in arguments.items() if value is not None}
    call, tensors = Call(name, {}, {}, {}), {}
    for key in op.positional:
        value = arguments.get(key)
        if value is not None and key in op.attributes:
            call.settings[key] = _setting(key, arguments.pop(key), op.attributes[key])
        # Where a name can be either, a bare array is only ever read.
        elif value is not None and (key not in op.outputs or _library_of(type(value))):
            tensors[key] = _tensor(key, arguments.pop(key))
    for key in tensors:
        if key in op.outputs and call.setting("stats") != "given":
            raise SpecError(f"{name}: tensor '{key}' is given as an input, but is written")
    for place, (key, is_default) in enumerate(op.outputs.items()):
        reads_old = key.startswith("running_") or "roi" in tensors
        if place == 0:
            if "out" in arguments and key in arguments:
                raise TypeError(f"{name}: 'out' is '{key}', which is given too")
            value = arguments.get("out", arguments.get(key, True))
            _add_result(call, tensors, key, value, reads_old, arguments.get("dtype"), arguments.get("shape"))
        elif key not in tensors:
            _add_result(call, tensors, key, arguments.get(key, is_default), reads_old)
    results = execute(*_checked(call, tensors))
    return _packed([results[y] for y, result in call.results.items() if op.outputs[y] or result.like is None])


def _number(name: str, value: Any) -> Any:
    if isinstance(value, torch.SymInt):
        return value
    if isinstance(value, torch.SymFloat):
        # torch.compile would compile again for each value of a custom op's float, but not for a factor's.
        return torch.ones((), dtype=torch.float64, device="cpu") * value
    if hasattr(value, "__index__"):
        return operator.index(value)
    if (
        isinstance(value, numbers.Real)
        or hasattr(value, "__float__")
        and not isinstance(value, numbers.Complex)
    ):
        return float(value)
    wanted = "a number, or an array of NumPy, PyTorch or CuPy or a list of them"
    raise TypeError(f"'{name}' must be {wanted}, not {type(value).__name__}")


def _bound_program(program: str, names: dict[str, Any], deterministic: object) -> tuple[Call, Tensors]:
    outline = outline_of(program)
    assigned = outline.last_places
    extra = {key: value for key, value in names.items() if key not in assigned and key not in outline.read}
    if unknown := extra.keys() - {"out", "dtype", "deterministic"}:
        raise TypeError(f"fused: unknown argument '{min(unknown)}'")
    if "out" in extra and outline.last in names:
        raise TypeError(f"fused: 'out' is '{outline.last}', which is given too")
    if not isinstance(deterministic := extra.get("deterministic", deterministic), bool):
        raise TypeError(f"'deterministic' must be a bool, not {type(deterministic).__name__}")
    # The extension takes the keyword for the program's own name, if it has such a name.
    deterministic |= "deterministic" in assigned or "deterministic" in outline.read
    call, tensors = Call("fused", {"program": program, "deterministic": deterministic}, {}, {}), {}
    for key, value in names.items():
        if key in assigned or key in extra:
            continue
        if _library_of(type(value)):
            tensors[key] = _tensor(key, value)
        elif isinstance(value, bool) or getattr(getattr(value, "dtype", None), "kind", None) == "b":
            call.settings["program"] = f"{key} = {bool(value)}; {call.settings['program']}"
        else:
            call.numbers[key] = _number(key, value)
    asked = {key: names[key] for key in assigned if key in names and key != outline.last}
    asked[outline.last] = extra.get("out", names.get(outline.last, True))
    for key, value in asked.items():
        if key in outline.read and isinstance(value, bool):
            raise SpecError(
                f"'{key}' is read before it is assigned, so it needs an array to update: {key}=..."
            )
        dtype = extra.get("dtype") if key == outline.last else None
        _add_result(call, tensors, key, value, key in outline.read, dtype)
    return _checked(call, tensors)


def _entries(value: object) -> list[Any] | None:
    """For a list of arrays, or an Output of one, the argument of each entry."""
    if isinstance(value, (list, tuple)):
        return list(value)
    if not isinstance(value, Output):
        return None
    arrays, dtype, shape, alpha, beta = value._parts()
    if not isinstance(arrays, (list, tuple)):
        return None
    return [Output(array, dtype=dtype, shape=shape, alpha=alpha, beta=beta) for array in arrays]


def _run_program(program: str, names: dict[str, Any], deterministic: bool) -> tuple[Call, dict[str, Any]]:
    """On lists, each result is a list."""
    lists = {name: entries for name, value in names.items() if (entries := _entries(value)) is not None}
    if not lists:
        call, tensors = _bound_program(program, names, deterministic)
        return call, execute(call, tensors)
    first, length = next((name, len(entries)) for name, entries in lists.items())
    for name, entries in lists.items():
        if len(entries) != length:
            raise SpecError(f"list '{name}' has {len(entries)} entries, but '{first}' has {length}")
    if length == 0:  # Nothing runs, but the call still says which results there are.
        stand_in = torch.empty(0, device="meta")
        call, _ = _bound_program(program, names | dict.fromkeys(lists, stand_in), deterministic)
        return call, {name: [] for name in call.results}
    bound = []
    for entry in range(length):
        own = {name: entries[entry] for name, entries in lists.items()}
        try:
            bound.append(_bound_program(program, names | own, deterministic))
        except SpecError as error:
            raise SpecError(f"entry {entry}: {error}") from None
    _refuse_shared_writes(bound)
    results = [execute(*entry) for entry in bound]
    return bound[0][0], {name: [entry[name] for entry in results] for name in results[0]}


def _refuse_shared_writes(bound: list[tuple[Call, Tensors]]) -> None:
    writers = {
        id(tensors[name]): entry for entry, (call, tensors) in enumerate(bound) for name in call.given()
    }
    for entry, (_, tensors) in enumerate(bound):
        for name, tensor in tensors.items():
            if (writer := writers.get(id(tensor), entry)) != entry:
                raise SpecError(
                    f"entry {writer} writes tensor '{name}' of entry {entry}: "
                    "the results would depend on their order"
                )


def call_fused(program: str, /, **names: Any) -> Any:
    call, results = _run_program(program, {k: value for k, value in names.items() if value is not None}, True)
    last = outline_of(program).last
    return _packed([results[y] for y, result in call.results.items() if y == last or result.like is None])


def call_traced(tracer: Tracer, programs: dict[Any, Any], /, *arguments: object) -> Any:
    kinds = tuple(map(_kind_of, arguments))
    program, arrange = programs.get(kinds) or tracer.trace(kinds)
    text, parameters, outputs = program.spelled()
    names = {name: argument for name, argument in zip(parameters, arguments, strict=True) if name}
    try:
        _, results = _run_program(text, names | dict(outputs), tracer.deterministic)
    except SpecError as error:
        if not hasattr(error, "_offset"):
            raise
        try:
            program.explain(error._offset, error._cause)
        except SpecError as explained:
            raise explained from None
    made = _packed([results[name] for name, _ in outputs])
    return made if arrange is None else arrange(made, arguments)


FUNCTIONS: dict[str, Callable[..., Any]] = {name: functools.partial(call_op, name) for name in _op_functions}
FUNCTIONS.update(fused=call_fused, _call_traced=call_traced)
