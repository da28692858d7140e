"""Has torch.compile put a call in its graph, where it would break the graph at a function of the extension.

The package imports this once PyTorch has imported torch._dynamo.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from .._core import _call_traced, _op_functions
from .._jit import TRACERS, Tracer
from .autograd import HipkilnCall
from .diverted import FUNCTIONS
from .op_table import op_named

_CONSTANTS = (int, float, str, torch.dtype, torch.SymInt, torch.SymFloat, type(None))


def _fits_a_graph(values: Iterable[Any], takes_tensors: bool = True) -> bool:
    """Not so an Output, or a NumPy array, which a graph would make a tensor of."""
    for value in values:
        if isinstance(value, (list, tuple)):
            if not _fits_a_graph(value, takes_tensors):
                return False
        elif not isinstance(value, _CONSTANTS) and not (takes_tensors and isinstance(value, torch.Tensor)):
            return False
    return True


def _settled(value: Any) -> Any:
    """A bool and a tuple of integers are compiled in, so the graph must be tied to their values."""
    if isinstance(value, torch.SymBool):
        return bool(value)
    if isinstance(value, (list, tuple)) and any(isinstance(entry, torch.SymInt) for entry in value):
        return tuple(map(int, value))
    return value


@torch.compiler.allow_in_graph
def hipkiln_op(name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return _op_functions[name](*map(_settled, positional), **{k: _settled(x) for k, x in keywords.items()})


@torch.compiler.allow_in_graph
def hipkiln_function(number: int, arguments: tuple[Any, ...]) -> Any:
    tracer = TRACERS[number]
    return _call_traced(tracer, tracer.programs, *map(_settled, arguments))


@torch.compiler.disable
def _outside_the_graph(name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return (_call_traced if name == "_call_traced" else _op_functions[name])(*positional, **keywords)


def _traceable(name: str) -> Callable[..., Any]:
    parameters = () if name == "fused" else op_named(name).positional
    attributes = () if name == "fused" else tuple(op_named(name).attributes)

    def call(*positional: Any, **keywords: Any) -> Any:
        named = [*zip(parameters, positional, strict=False), *keywords.items()]
        settings = [value for key, value in named if key in attributes]
        if _fits_a_graph([*positional, *keywords.values()]) and _fits_a_graph(settings, takes_tensors=False):
            return hipkiln_op(name, positional, keywords)
        return _outside_the_graph(name, positional, keywords)

    return call


def _traceable_function(tracer: Tracer, programs: object, *arguments: Any) -> Any:
    if _fits_a_graph(arguments):
        return hipkiln_function(tracer.number, arguments)
    return _outside_the_graph("_call_traced", (tracer, programs, *arguments), {})


def _register() -> None:
    for name, function in _op_functions.items():
        torch.compiler.substitute_in_graph(function, skip_signature_check=True)(_traceable(name))
    torch.compiler.substitute_in_graph(_call_traced, skip_signature_check=True)(_traceable_function)
    # After a break in the graph, the compiler would trace the diverted call's own code.
    FUNCTIONS.update({name: torch.compiler.disable(function) for name, function in FUNCTIONS.items()})
    HipkilnCall.backward = staticmethod(torch.compiler.disable(HipkilnCall.backward))  # type: ignore[method-assign]


_register()
