"""A case's tensors in PyTorch, and the check of our outputs against PyTorch's."""

import math

import torch

from .cases import Case, Layout

Tensors = dict[str, torch.Tensor]

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "f8e4m3fnuz": torch.float8_e4m3fnuz,
    "f8e5m2fnuz": torch.float8_e5m2fnuz,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u32": torch.uint32,
    "u16": torch.uint16,
    "u8": torch.uint8,
    "bool": torch.bool,
}

# What f32 or f64 arithmetic may add to the rounding of an output, relative to the value and to a typical one.
ARITHMETIC_ERROR = {False: 1e-4, True: 1e-9}
STRETCH = 1 << 24


def torch_device(device: str) -> str:
    return "cpu" if device == "cpu" else "cuda"  # PyTorch calls AMD's GPUs that too.


def fill(buffer: torch.Tensor, case: Case, layout: Layout) -> None:
    is_factor = case.spec.get("fn") == "prod"
    if layout.range and buffer.is_floating_point():
        buffer.uniform_(*layout.range)
    elif layout.range:
        buffer.random_(layout.range[0], layout.range[1] + 1)
    elif not buffer.is_floating_point():
        if is_factor:  # Odd, so that the product never wraps to 0.
            buffer.random_(0, 3).mul_(2).add_(1)
        else:
            buffer.random_(0, 2 if layout.dtype == "bool" or layout.name == "mask" else 100)
    elif buffer.itemsize == 1:
        buffer.copy_(torch.empty_like(buffer, dtype=torch.float16).uniform_(-2, 3))
    elif case.op == "fused" and case.tensors[0].dtype == "u8":
        buffer.random_(0, 128).div_(1024)  # A filter's weights, whose sums are exact and fit a pixel.
    elif is_factor:
        count = (
            math.prod(layout.shape[axis] for axis in case.axes(len(layout.shape)))
            if layout.name == "x"
            else 1
        )
        buffer.uniform_(-1, 1).div_(math.sqrt(max(count, 1))).exp_()
    elif case.op == "log_softmax_backward" and layout.name == "y":
        buffer.uniform_(-4, -0.25)
    elif (
        layout.name in ("variance", "rstd", "v")
        or (case.op in ("log", "log1p") and not case.spec.get("abs"))
        # PyTorch leaves the conversion of a negative number to an unsigned type undefined.
        or any(tensor.is_output and tensor.dtype[0] == "u" for tensor in case.tensors)
    ):
        buffer.uniform_(0.25, 2.25)
    else:  # Off centre, so that a sum isn't mostly cancellation.
        buffer.uniform_(-2, 3)


def make_tensors(case: Case, device: str) -> Tensors:
    torch.manual_seed(0)
    tensors = {}
    for layout in case.tensors:
        last = layout.offset + sum(
            (size - 1) * step for size, step in zip(layout.shape, layout.strides, strict=True)
        )
        buffer = torch.empty(max(last + 1, 0), dtype=DTYPES[layout.dtype], device=device)
        fill(buffer, case, layout)
        tensors[layout.name] = buffer.as_strided(layout.shape, layout.strides, layout.offset)
    return tensors


def widened(case: Case, tensors: Tensors) -> Tensors:
    """Copies in one wider type, from which PyTorch computes what our outputs are checked against."""
    dtypes = [layout.dtype for layout in case.tensors]
    wide = torch.float32 if dtypes[0] in ("f16", "bf16") and "f64" not in dtypes else torch.float64
    outputs = {layout.name for layout in case.tensors if layout.is_output}
    return {
        name: tensor.to(wide if tensor.is_floating_point() else tensor.dtype, copy=name in outputs)
        for name, tensor in tensors.items()
    }


def mismatch(case: Case, ours: Tensors, wanted: Tensors) -> str | None:
    for name in (layout.name for layout in case.tensors if layout.is_output):
        got, want = ours[name].flatten(), wanted[name].flatten()
        # By stretches, since the comparison's temporaries would take many times a large tensor's memory.
        stretches = list(zip(got.split(STRETCH), want.split(STRETCH), strict=True))
        typical = 0.0
        if got.is_floating_point():  # A mean may overflow.
            typical = sum((part.nan_to_num(0, 0, 0).abs() / len(want)).sum().item() for _, part in stretches)
        wrong = torch.cat([differences(case, ours, name, *pair, typical) for pair in stretches])
        if count := int(wrong.count_nonzero()):
            first = int(wrong.byte().argmax())
            values = f"is {got[first].item()}, but PyTorch gives {want[first].item()}"
            return f"element {first} of {name} {values} ({count} differ)"
    return None


def differences(
    case: Case, ours: Tensors, name: str, got: torch.Tensor, want: torch.Tensor, typical: float
) -> torch.Tensor:
    if got.is_floating_point():
        in_f64 = all(tensor.dtype == torch.float64 for tensor in ours.values() if tensor.is_floating_point())
        error = ARITHMETIC_ERROR[in_f64 and ours[case.tensors[0].name].is_floating_point()]
        if case.spec.get("fn") == "prod":
            # Every factor's rounding reaches the result in full: docs/specs.md has the bound.
            error += ours["x"].numel() / max(ours[name].numel(), 1) * (2**-53 if in_f64 else 2**-24)
        limits = torch.finfo(got.dtype)
        # Clamped, since a value at the edge of the range may round to either side of it.
        got, want = (each.to(want.dtype).clamp(*finite_range(limits, want.dtype)) for each in (got, want))
        atol = error * typical + limits.smallest_normal * limits.eps
        return ~torch.isclose(got, want, rtol=limits.eps + error, atol=atol, equal_nan=True)
    if case.op == "fused" and want.is_floating_point():
        # A value close to a whole number may be truncated to either side of it.
        whole = torch.iinfo(got.dtype)
        error = 0.0 if case.tensors[0].dtype == "u8" else ARITHMETIC_ERROR[False]
        least, most = ((want + want.abs() * by).trunc().clamp(whole.min, whole.max) for by in (-error, error))
        return (got < least) | (got > most)
    return got != want.to(got.dtype)


def finite_range(limits: torch.finfo, dtype: torch.dtype) -> tuple[float, float]:
    largest = min(limits.max, torch.finfo(dtype).max)
    return -largest, largest
