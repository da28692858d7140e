"""The ops that NumPy and CuPy have one call for. Both write into the case's own output."""

from collections.abc import Callable
from typing import Any

from .cases import Case, Unsupported
from .layer_calls import numpy_layer_call
from .tensors import Tensors

REDUCTIONS = ("sum", "mean", "prod", "min", "max", "argmin", "argmax")


def arrays_of(library: Any, case: Case, tensors: Tensors) -> tuple[Any, Any]:
    if len(case.tensors) != 2 or any(layout.dtype == "bf16" for layout in case.tensors):
        raise Unsupported
    source, target = (library.from_dlpack(tensors[layout.name]) for layout in case.tensors)
    return source, target


def reduction(case: Case) -> tuple[str, int | tuple[int, ...]]:
    fn = case.spec.get("fn", "sum")
    if case.op not in ("reduce", "replica_sum") or fn not in REDUCTIONS:
        raise Unsupported
    axes = case.axes(len(case.tensors[0].shape)) if case.op == "reduce" else [0]
    if len(axes) != 1 and fn.startswith("arg"):
        raise Unsupported
    return fn, axes[0] if len(axes) == 1 else tuple(axes)


def cupy_call(case: Case, tensors: Tensors) -> Callable[[], object]:
    """CuPy hands a reduction to CUB where the layout allows it."""
    import cupy

    fn, axis = reduction(case)
    x, _ = arrays_of(cupy, case, tensors)
    return lambda: getattr(x, fn)(axis=None if x.ndim == 1 else axis)


def numpy_call(case: Case, tensors: Tensors) -> Callable[[], object]:
    import numpy

    if case.op == "fused":
        return numpy_layer_call(case, tensors)
    x, y = arrays_of(numpy, case, tensors)
    if case.op in ("log", "log1p"):
        function = getattr(numpy, case.op)
        return lambda: function(numpy.abs(x) if case.spec.get("abs") else x, out=y)
    views: dict[str, Callable[[], Any]] = {
        "copy": lambda: x,
        "replicate": lambda: x,
        "permute": lambda: x.transpose(case.spec["perm"]),
        "reverse": lambda: numpy.flip(x, tuple(case.axes(x.ndim))),
        "reshape": lambda: x.reshape(y.shape),
        "reshape_backward": lambda: x.reshape(y.shape),
    }
    if case.op not in views:
        fn, axis = reduction(case)
        return lambda: getattr(x, fn)(axis=axis, keepdims=y.ndim == x.ndim, out=y)
    view = views[case.op]
    if case.accumulates(case.tensors[1].name):
        return lambda: numpy.add(y, view(), out=y)
    return lambda: numpy.copyto(y, view(), casting="unsafe")
