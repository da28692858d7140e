"""What the extension needs from each array library. None is imported until one of its arrays is seen."""

import functools
import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Ints = tuple[int, ...]
Maker = Callable[[], Any]


@dataclass(frozen=True)
class Library:
    name: str
    # An array's DLPack capsule, without a copy and without waiting for a stream.
    export: Callable[[Any], Any]
    # For a GPU's number (None on the host), a shape, dense strides in elements and a dtype, a function that
    # makes such arrays. The extension keeps it, so it should leave as little as it can to each call.
    maker: Callable[[int | None, Ints, Ints, str], Maker]
    zero: Callable[[Any], object]
    # DLPack's table of C functions, which replaces `export` at a tenth of its cost.
    exchange: object = None
    # Raises BufferError for one of the caller's arrays that DLPack would misrepresent.
    # True diverts the call to hipkiln._torch.
    check: Callable[[Any], bool] | None = None
    # Native tests, which are cheaper: `check` is called only if one of them holds.
    doubts: tuple[Callable[[Any], bool], ...] = ()
    # While this is false, the first of them can't matter. A call on lists asks it once.
    records_gradients: Callable[[], bool] | None = None
    # The same for the thread's state, such as a tracer. Each test comes with its usual answer.
    # It is also called for an array whose memory can't be had, in case it knows why.
    check_in_mode: Callable[[Any], bool] | None = None
    mode_doubts: tuple[tuple[Callable[[], object], object], ...] = ()
    # Where an array starts in its storage, in elements, if that storage may have no memory.
    offset: Callable[[Any], int] | None = None
    # Whether its users write dtypes as NumPy's codes, which count bytes.
    has_type_codes: bool = False
    # The current stream of a GPU, by its number.
    stream: Callable[[int], int] | None = None
    # Tells the library that some of the caller's arrays are written.
    mark_written: Callable[[tuple[Any, ...]], object] | None = None


_LONG_NAMES = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "bool": "bool"}
_FP8_NAMES = {
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
}


def long_name(dtype: str) -> str:
    if dtype in _FP8_NAMES:
        return _FP8_NAMES[dtype]
    kind = dtype.rstrip("0123456789")
    return _LONG_NAMES[kind] + dtype.removeprefix(kind)


def _numpy_dtype(dtype: str) -> Any:
    import numpy

    if dtype == "bf16" or dtype in _FP8_NAMES:
        raise TypeError(f"NumPy and CuPy have no {dtype}: choose another dtype for the output")
    return numpy.dtype(long_name(dtype))


_NUMPY_HOOKS = ("__array_ufunc__", "__array_function__")


def _refuse_overrides(kind: type, plain: tuple[type, ...], hooks: tuple[str, ...], remedy: str) -> None:
    """A subclass that intercepts its library's ops may mean other values than its memory holds."""
    for hook in hooks:
        own = inspect.getattr_static(kind, hook, None)
        if all(own is not inspect.getattr_static(base, hook, None) for base in plain):
            raise TypeError(f"hipkiln would bypass {kind.__name__}.{hook}: pass {remedy}")


def _numpy(kind: type) -> Library:
    import numpy

    if issubclass(kind, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        raise TypeError(f"hipkiln would ignore the mask of a {kind.__name__}: pass its filled()")
    _refuse_overrides(kind, (numpy.ndarray,), _NUMPY_HOOKS, "a plain numpy.ndarray")

    def maker(_: int | None, shape: Ints, strides: Ints, dtype: str) -> Maker:
        native = _numpy_dtype(dtype)
        in_bytes = None if 0 in shape else tuple(stride * native.itemsize for stride in strides)
        return lambda: numpy.ndarray(shape, native, None, 0, in_bytes)

    # Only DLPack 1.0 can say that an array is read-only.
    has_versions = numpy.lib.NumpyVersion(numpy.__version__) >= "2.1.0"
    export = functools.partial(numpy.ndarray.__dlpack__, max_version=(1, 0))
    return Library(
        name="NumPy",
        export=export if has_versions else numpy.ndarray.__dlpack__,
        maker=maker,
        zero=lambda array: array.fill(0),
        has_type_codes=True,
    )


def _torch(kind: type) -> Library:
    import torch
    from torch.utils.dlpack import to_dlpack

    from ._torch import checks

    hooks = ("__torch_dispatch__", "__torch_function__")
    remedy = "a plain torch.Tensor, or wrap the call in a torch.library.custom_op"
    is_stand_in = issubclass(kind, checks.STAND_INS)
    if not is_stand_in:
        _refuse_overrides(kind, (torch.Tensor, torch.nn.Parameter), hooks, remedy)

    def maker(gpu: int | None, shape: Ints, strides: Ints, dtype: str) -> Maker:
        # torch.compile's kernels allocate with these, which skip the dispatcher and so half the time.
        direct = torch._C._dynamo.guards
        native = getattr(torch, long_name(dtype))
        if gpu is None:
            return functools.partial(direct._empty_strided_cpu, shape, strides, native)
        current_gpu, on_current_gpu = torch._C._cuda_getDevice, direct._empty_strided_cuda

        def make() -> Any:
            if current_gpu() == gpu:
                return on_current_gpu(shape, strides, native)
            return torch.empty_strided(shape, strides, dtype=native, device=f"cuda:{gpu}")

        return make

    return Library(
        name="PyTorch",
        export=to_dlpack,
        exchange=getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
        check=checks.check_tensor,
        doubts=checks.STAND_IN_DOUBTS if is_stand_in else checks.TENSOR_DOUBTS,
        records_gradients=torch.is_grad_enabled,
        check_in_mode=checks.check_in_mode,
        mode_doubts=checks.MODE_DOUBTS,
        offset=torch.Tensor.storage_offset,
        maker=maker,
        zero=torch.Tensor.zero_,
        # torch.cuda.current_stream takes as long as a launch. A build without GPUs has no such function.
        stream=getattr(torch._C, "_cuda_getCurrentRawStream", None),
        mark_written=torch._C._increment_version,
    )


def _cupy(kind: type) -> Library:
    import cupy

    _refuse_overrides(kind, (cupy.ndarray,), _NUMPY_HOOKS, "a plain cupy.ndarray")

    def maker(gpu: int | None, shape: Ints, strides: Ints, dtype: str) -> Maker:
        native = _numpy_dtype(dtype)
        size, in_bytes = math.prod(shape) * native.itemsize, [stride * native.itemsize for stride in strides]

        def make() -> Any:
            with cupy.cuda.Device(gpu):
                return cupy.ndarray(shape, native, cupy.cuda.alloc(size), in_bytes)

        return make

    def zero(array: Any) -> None:
        with array.device:
            array.fill(0)

    return Library(
        name="CuPy",
        export=lambda array: array.__dlpack__(stream=-1),
        maker=maker,
        zero=zero,
        stream=lambda gpu: cupy.cuda.get_current_stream(gpu).ptr,
        has_type_codes=True,
    )


_KINDS = (("numpy", "ndarray", _numpy), ("torch", "Tensor", _torch), ("cupy", "ndarray", _cupy))


def library_of(kind: type) -> Library | None:
    """None for a type that is no array. Raises TypeError for an array that is more than its memory."""
    for module, name, describe in _KINDS:
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            return describe(kind)
    return None


@functools.cache
def dtype_name(dtype: Any) -> str:
    """The name of torch.float16, numpy.float16, numpy.dtype("float16") or "f16", as a spec would take it."""
    if isinstance(dtype, type):
        return {float: "f64", int: "i64"}.get(dtype, dtype.__name__)
    return str(dtype).removeprefix("torch.")
