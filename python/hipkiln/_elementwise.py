"""One function for each elementwise one of the language. The build writes their type stubs."""

from collections.abc import Callable

from ._core import _elementwise_arities
from ._values import Operand, Value, call

# The operands are a, b and c, as in the stubs.
_MEANINGS = {
    "abs": "The absolute value.",
    "sign": "-1, 0 or 1, as a is negative, zero or positive.",
    "copysign": "a's magnitude, with b's sign.",
    "fmod": "The remainder of a / b, with a's sign.",
    "floor": "Rounds down.",
    "ceil": "Rounds up.",
    "trunc": "Rounds towards 0.",
    "round": "Rounds to the nearest whole number, and a tie to the even one.",
    "minimum": "The lesser of a and b, or NaN if either is.",
    "maximum": "The greater of a and b, or NaN if either is.",
    "clip": "a, raised to at least b and then lowered to at most c.",
    "where": "b where a is nonzero, and c elsewhere.",
    "isnan": "Whether a is NaN.",
    "isinf": "Whether a is an infinity.",
    "isfinite": "Whether a is neither NaN nor an infinity.",
    "sqrt": "The square root.",
    "rsqrt": "`1 / sqrt(a)`.",
    "pow": "`a ** b`, as a float.",
    "exp": "e to the power a.",
    "exp2": "2 to the power a.",
    "expm1": "`exp(a) - 1`, accurate near 0.",
    "log": "The natural logarithm.",
    "log2": "The logarithm to base 2.",
    "log10": "The logarithm to base 10.",
    "log1p": "`log(1 + a)`, accurate near 0.",
    "sin": "The sine of a radians.",
    "cos": "The cosine of a radians.",
    "tan": "The tangent of a radians.",
    "asin": "The inverse sine, in radians.",
    "acos": "The inverse cosine, in radians.",
    "atan": "The inverse tangent, in radians.",
    "atan2": "The angle of the point with y = a and x = b, in radians.",
    "sinh": "The hyperbolic sine.",
    "cosh": "The hyperbolic cosine.",
    "tanh": "The hyperbolic tangent.",
    "asinh": "The inverse hyperbolic sine.",
    "acosh": "The inverse hyperbolic cosine.",
    "atanh": "The inverse hyperbolic tangent.",
    "erf": "The error function.",
    "erfc": "`1 - erf(a)`, accurate for a large a.",
    "erfinv": "The inverse of the error function.",
    "lgamma": "The logarithm of the gamma function's magnitude.",
    "relu": "`maximum(a, 0)`.",
    "sigmoid": "`1 / (1 + exp(-a))`.",
    "silu": "`a * sigmoid(a)`.",
    "softplus": "`log(1 + exp(a))`, without overflow.",
    "gelu": "`a * (1 + erf(a / sqrt(2))) / 2`, accurate in the tails.",
    "gelu_tanh": "GELU's approximation by `tanh`.",
}


def _function(name: str, arity: int) -> Callable[..., Value]:
    def function(*operands: Operand) -> Value:
        if len(operands) != arity:
            raise TypeError(f"{name}() takes {arity} value{'' if arity == 1 else 's'}, not {len(operands)}")
        return call(name, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = _MEANINGS.get(name)
    return function


globals().update({name: _function(name, arity) for name, arity in _elementwise_arities.items()})
__all__ = list(_elementwise_arities)
