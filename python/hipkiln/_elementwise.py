"""One function for each elementwise one of the language. The build writes their type stubs."""

from collections.abc import Callable

from ._core import _elementwise_arities
from ._values import Operand, Value, call


def _function(name: str, arity: int) -> Callable[..., Value]:
    def function(*operands: Operand) -> Value:
        if len(operands) != arity:
            raise TypeError(f"{name}() takes {arity} value{'' if arity == 1 else 's'}, not {len(operands)}")
        return call(name, *operands)

    function.__name__ = function.__qualname__ = name
    return function


globals().update({name: _function(name, arity) for name, arity in _elementwise_arities.items()})
__all__ = list(_elementwise_arities)
