"""The values that a function under hipkiln.jit computes with. They only record what is done to them."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, SupportsFloat, TypeAlias

from ._libraries import dtype_name

_serials = itertools.count()


class Step:
    """One operation, as runtime/api/trace.hpp describes it. A parameter's pattern is None."""

    __slots__ = ("operands", "pattern", "place", "serial")

    def __init__(self, pattern: str | None, operands: Sequence[Step] = ()) -> None:
        self.pattern, self.operands = pattern, operands
        self.place = _place_of_caller() if operands else ""
        self.serial = next(_serials)


def _place_of_caller() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}".encode(errors="replace").decode()


def _literal(number: object) -> str | None:
    if isinstance(number, bool) or type(number).__name__ in ("bool", "bool_") and hasattr(number, "dtype"):
        return str(bool(number))
    if isinstance(number, numbers.Integral):
        return str(int(number))
    if not isinstance(number, numbers.Real):
        return None
    real = float(number)
    return "-nan" if math.isnan(real) and math.copysign(1, real) < 0 else repr(real)


def as_value(operand: object) -> Value:
    if isinstance(operand, Value):
        return operand
    if (literal := _literal(operand)) is not None:
        return Value(Step(literal), is_array=False)
    advice = ": pass an array to the function as an argument" if hasattr(operand, "__dlpack__") else ""
    raise TypeError(
        f"hipkiln.jit computes with traced values and numbers, not {type(operand).__name__}{advice}"
    )


def _word(word: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word):
        raise ValueError(f"{word!r} is no word of the language, which has only letters, digits and '_'")
    return word


def _pattern_of(argument: object, operands: list[Value]) -> str:
    """Adds the argument's values to `operands`."""
    if argument is None or argument is ...:
        return "None" if argument is None else "..."
    if isinstance(argument, str):
        return f"'{_word(argument)}'"
    if isinstance(argument, (list, tuple, range)):
        return f"[{', '.join([_pattern_of(entry, operands) for entry in argument])}]"
    if isinstance(argument, slice):
        bounds = [argument.start, argument.stop] + ([] if argument.step is None else [argument.step])
        return ":".join(["" if bound is None else _pattern_of(bound, operands) for bound in bounds])
    operands.append(as_value(argument))
    return "$"


def _operation(pattern: str, operands: Iterable[object]) -> Value:
    values = [as_value(operand) for operand in operands]
    step = Step(pattern, [value._step for value in values])
    return Value(step, is_array=any(value._is_array for value in values))


def call(function: str, /, *arguments: object, **keywords: object) -> Value:
    """Any function of the language, by its name. A keyword that is None is left out."""
    operands: list[Value] = []
    listed = [_pattern_of(argument, operands) for argument in arguments]
    for keyword, argument in keywords.items():
        if argument is not None:
            listed.append(f"{_word(keyword)}={_pattern_of(argument, operands)}")
    return _operation(f"{_word(function)}({', '.join(listed)})", operands)


def converted(function: str, x: Operand, dtype: object) -> Value:
    name = dtype_name(dtype)
    value = call(function, x, name)
    value._dtype = name
    return value


def rearranged(result: Value, x: object, *, is_view: bool) -> Value:
    """Marks `result` as holding x's elements, and perhaps as what in NumPy would share x's memory."""
    result._dtype, result._is_array, result._is_view = as_value(x)._dtype, True, is_view
    return result


def new_array(result: Value) -> Value:
    """Marks `result` as an array, though it may be made of numbers alone."""
    result._is_array = True
    return result


def size(x: Operand, axis: Extent | None = None) -> Value:
    """The extent of an axis, or of all together."""
    extent = call("size", x, axis=axis)
    extent._is_array = False
    return extent


_Operator: TypeAlias = Callable[["Value", "Operand"], "Value"]


def _forward(sign: str) -> _Operator:
    return lambda a, b: _operation(f"@ {sign} @", (a, b))


def _reflected(sign: str) -> _Operator:
    return lambda a, b: _operation(f"@ {sign} @", (b, a))


def _in_place(sign: str) -> _Operator:
    def update(a: Value, b: Operand) -> Value:
        result = _operation(f"@ {sign} @", (a, b))
        if not a._is_array:
            return result
        if a._is_view:
            raise TypeError(
                f"'{sign}=' on a slice or another view would update a part of an array, and hipkiln.jit "
                f"updates only whole ones: write a = a {sign} b for a new value"
            )
        a._step = result._step
        return a

    return update


def _is_whole(index: object) -> bool:
    return index is ... or (isinstance(index, slice) and index.start is index.stop is index.step is None)


def _is_data(entry: object) -> bool:
    return isinstance(entry, Value) and entry._is_array


def _apart(entries: tuple[object, ...]) -> tuple[tuple[object, ...], Value, int]:
    """For a subscript with an array in it: the rest with ':' in its place, the array, and its axis then."""
    picking = [
        place
        for place, entry in enumerate(entries)
        if not (entry is None or entry is ... or isinstance(entry, slice))
    ]
    place, *others = [place for place in picking if _is_data(entries[place])]
    if others:
        raise TypeError("hipkiln.jit takes only one array in a subscript: use take_along(), or a flat index")
    if picking[-1] - picking[0] >= len(picking):
        raise TypeError(
            "NumPy moves an array's axes to the front where a slice parts it from a number in the subscript: "
            "write two subscripts instead"
        )
    is_from_end = any(entry is ... for entry in entries[:place])
    axis = picking[-1] - len(entries) if is_from_end else picking[0]
    return (*entries[:place], slice(None), *entries[place + 1 :]), as_value(entries[place]), axis


def _unknown(what: str, advice: str) -> NoReturn:
    raise TypeError(
        f"{what} needs the contents of a traced value, and hipkiln.jit has none while tracing: {advice}"
    )


class Shape:
    """The shape of a computed value, whose rank isn't known yet."""

    def __init__(self, of: Value) -> None:
        self._of = of

    def __getitem__(self, axis: int) -> Value:
        return size(self._of, operator.index(axis))

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "only an argument's rank is known while tracing: take the extents one by one, as shape[-1]"
        )


class Value:
    """An array or a number under hipkiln.jit. It has NumPy's operators and subscripts."""

    __slots__ = ("_dtype", "_is_array", "_is_list", "_is_view", "_rank", "_step")
    __array_ufunc__ = None  # So that NumPy's numbers leave their operators to this class.

    def __init__(self, step: Step, *, is_array: bool, rank: int | None = None, is_list: bool = False) -> None:
        self._step = step
        self._is_array = is_array  # Then `+=` changes the object, as it does in NumPy.
        self._rank = rank  # Of an array that is an argument.
        self._is_list = is_list  # An argument that stands for each array of a list, whose ranks may differ.
        self._is_view = False
        self._dtype: str | None = None  # What it was cast to.

    @property
    def ndim(self) -> int:
        """The rank, which is known only for an array that is an argument."""
        if self._is_list:
            raise TypeError("the arrays of a list may differ in rank, so it isn't known while tracing")
        if self._rank is None:
            raise TypeError("only the rank of an array that is an argument is known while tracing")
        return self._rank

    @property
    def shape(self) -> tuple[Value, ...] | Shape:
        """The extents, as traced values. Those of a computed value can only be taken one by one."""
        if self._rank is None:
            return Shape(self.copy())
        return tuple(size(self, axis) for axis in range(self._rank))

    def astype(self, dtype: object) -> Value:
        """As `expr.cast`."""
        return converted("cast", self, dtype)

    def copy(self) -> Value:
        """The same elements, which a later update of this array leaves as they are."""
        same = Value(self._step, is_array=self._is_array)
        same._dtype = self._dtype
        return same

    def __getitem__(self, index: object) -> Value:
        if index is ... or ((self._rank or self._is_list) and _is_whole(index)):
            return self
        entries = index if isinstance(index, tuple) else (index,)
        if any(map(_is_data, entries)):
            rest, indices, axis = _apart(entries)
            return rearranged(call("take", self._view(rest), indices, axis=axis), self, is_view=False)
        return self._view(entries)

    def _view(self, entries: tuple[object, ...]) -> Value:
        operands = [self]
        pattern = f"@{_pattern_of(entries or (...,), operands)}"
        view = _operation(pattern, operands)
        return rearranged(view, self, is_view=True)

    def __setitem__(self, index: object, value: Operand) -> None:
        entries = index if isinstance(index, tuple) else (index,)
        if any(map(_is_data, entries)) and self._is_array and not self._is_view:
            rest, indices, axis = _apart(entries)
            if all(map(_is_whole, rest)):
                self._step = call("put", self._view(rest), indices, value, axis=axis)._step
                return
        if (self._rank is None and not self._is_list) or not _is_whole(index):
            raise TypeError(
                "hipkiln.jit assigns only to the whole of an array that is an argument, as x[...] = value, "
                "or at an array of indices along one axis, as x[:, i] = value"
            )
        if value is self:
            return
        if self._is_list:
            # With no rank to spell the shape by, a choice between equals broadcasts to it.
            self._step = call("where", call("isnan", self), value, value)._step
        else:
            self._step = call("broadcast", value, self.shape)._step

    __add__, __radd__, __iadd__ = _forward("+"), _reflected("+"), _in_place("+")
    __sub__, __rsub__, __isub__ = _forward("-"), _reflected("-"), _in_place("-")
    __mul__, __rmul__, __imul__ = _forward("*"), _reflected("*"), _in_place("*")
    __truediv__, __rtruediv__, __itruediv__ = _forward("/"), _reflected("/"), _in_place("/")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _forward("//"), _reflected("//"), _in_place("//")
    __mod__, __rmod__, __imod__ = _forward("%"), _reflected("%"), _in_place("%")
    __pow__, __rpow__, __ipow__ = _forward("**"), _reflected("**"), _in_place("**")
    __and__, __rand__, __iand__ = _forward("&"), _reflected("&"), _in_place("&")
    __or__, __ror__, __ior__ = _forward("|"), _reflected("|"), _in_place("|")
    __xor__, __rxor__, __ixor__ = _forward("^"), _reflected("^"), _in_place("^")
    __lshift__, __rlshift__, __ilshift__ = _forward("<<"), _reflected("<<"), _in_place("<<")
    __rshift__, __rrshift__, __irshift__ = _forward(">>"), _reflected(">>"), _in_place(">>")
    __lt__, __le__, __gt__, __ge__ = _forward("<"), _forward("<="), _forward(">"), _forward(">=")

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return _operation("@ == @", (self, other))

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return _operation("@ != @", (self, other))

    def __neg__(self) -> Value:
        return _operation("-@", (self,))

    def __pos__(self) -> Value:
        return self.copy()

    def __invert__(self) -> Value:
        return _operation("~@", (self,))

    def __abs__(self) -> Value:
        return call("abs", self)

    def __bool__(self) -> NoReturn:
        _unknown(
            "Python's control flow (if, while, and, or, not, a < b < c, min, max)",
            "use where(), minimum(), maximum() and & | ~",
        )

    def __iter__(self) -> NoReturn:
        _unknown("a loop", "use a reduction, or subscripts")

    def __len__(self) -> NoReturn:
        _unknown("len()", "use x.shape[0]")

    def __index__(self) -> NoReturn:
        _unknown("a Python number", "use the functions of hipkiln.expr")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        _unknown("NumPy", "use the functions of hipkiln.expr")


Operand: TypeAlias = Value | SupportsFloat
# A whole number, which may be computed from sizes.
Extent: TypeAlias = Value | int
Extents: TypeAlias = Extent | Sequence[Extent]
