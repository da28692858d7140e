"""Each op as the PyTorch calls that a user would write, for eager mode and for torch.compile.

Only a move must give the spec's output layout. Elsewhere PyTorch chooses the layout that suits it.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F

from .cases import Case, Unsupported
from .layer_calls import IN_TORCH, call_for
from .programs import program_call, values_of
from .tensors import Tensors

Call = Callable[[Tensors], Tensors]
aten = torch.ops.aten


def move(case: Case, view: Callable[[torch.Tensor], torch.Tensor]) -> Call:
    source, target = (layout.name for layout in case.tensors)
    if case.accumulates(target):
        return lambda t: {target: t[target].add_(view(t[source]))}

    def call(t: Tensors) -> Tensors:
        y = t[target]
        return {
            target: torch.empty_strided(y.shape, y.stride(), dtype=y.dtype, device=y.device).copy_(
                view(t[source])
            )
        }

    return call


def moves(case: Case) -> Call:
    source, target = case.tensors
    shape = target.shape
    if case.op.startswith("permute"):
        perm = [axis % len(shape) for axis in case.spec["perm"]]
        order = perm if case.op == "permute" else [perm.index(axis) for axis in range(len(perm))]
        return move(case, lambda x: x.permute(order))
    if case.op.startswith("reshape"):
        return move(case, lambda x: x.reshape(shape))
    if case.op == "reduce_backward":
        axes = case.axes(len(shape))
        kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
        if case.spec["fn"] == "sum":
            return move(case, lambda dy: dy.reshape(kept).expand(shape))
        count = math.prod(shape[axis] for axis in axes)
        return move(case, lambda dy: (dy.reshape(kept) / count).expand(shape))
    return move(case, lambda x: x.expand(shape))


def reverse(case: Case) -> Call:
    source, target = case.tensors
    axes = case.axes(len(source.shape))
    return lambda t: {target.name: t[source.name].flip(axes)}


def reduce(case: Case) -> Call:
    source, target = case.tensors
    fn = case.spec.get("fn", "sum")
    axes = case.axes(len(source.shape)) if case.op == "reduce" else [0]
    if not axes and source.shape:
        raise Unsupported
    kept = [axis for axis in range(len(source.shape)) if axis not in axes]
    correction = case.spec.get("correction", 0)

    def over_one_axis(function: Callable[..., torch.Tensor], x: torch.Tensor) -> torch.Tensor:
        return (
            function(x, axes[0])
            if len(axes) == 1
            else function(x.permute(kept + axes).flatten(len(kept)), -1)
        )

    def real(x: torch.Tensor) -> torch.Tensor:
        return x if x.is_floating_point() else x.float()

    function: Callable[[torch.Tensor], torch.Tensor] = {
        "sum": lambda x: x.sum(axes),
        "mean": lambda x: x.mean(axes, dtype=None if x.is_floating_point() else torch.float32),
        "min": lambda x: x.amin(axes),
        "max": lambda x: x.amax(axes),
        "var": lambda x: real(x).var(axes, correction=correction),
        "l1": lambda x: torch.linalg.vector_norm(x, 1, axes) if x.is_floating_point() else x.abs().sum(axes),
        "l2": lambda x: torch.linalg.vector_norm(real(x), 2, axes),
        "logsumexp": lambda x: real(x).logsumexp(axes),
        "prod": lambda x: over_one_axis(torch.prod, x),
        "argmin": lambda x: over_one_axis(torch.argmin, x),
        "argmax": lambda x: over_one_axis(torch.argmax, x),
    }[fn]
    return lambda t: {target.name: function(t[source.name])}


def logarithm(case: Case) -> Call:
    function = getattr(torch, case.op)
    if case.spec.get("abs"):
        return lambda t: {"y": function(t["x"].abs())}
    return lambda t: {"y": function(t["x"])}


def batch_norm(case: Case, cudnn: bool = False) -> Call:
    eps, slope = case.spec.get("eps", 1e-5), case.spec.get("slope", 0.01)
    activation, given = case.spec.get("activation"), case.spec.get("stats") == "given"

    def call(t: Tensors) -> Tensors:
        x, scale, shift = t["x"], t.get("scale"), t.get("shift")
        if given:
            y, mean, rstd = F.batch_norm(x, t["mean"], t["variance"], scale, shift, eps=eps), None, None
        elif cudnn:
            y, mean, rstd, _ = aten.cudnn_batch_norm(x, scale, shift, None, None, True, 0.1, eps)
        else:
            y, mean, rstd = aten._native_batch_norm_legit.no_stats(x, scale, shift, True, 0.1, eps)
        if "residual" in t:
            y += t["residual"]
        if activation == "relu":
            y = y.relu_()
        elif activation == "leaky_relu":
            y = F.leaky_relu_(y, slope)
        return {"y": y, "mean": mean, "rstd": rstd}

    return call


def batch_norm_backward(case: Case, cudnn: bool = False) -> Call:
    eps = case.spec.get("eps", 1e-5)

    def call(t: Tensors) -> Tensors:
        x, dy, scale, saved = t["x"], t["dy"], t.get("scale"), (t["mean"], t["rstd"])
        if cudnn:
            gradients = aten.cudnn_batch_norm_backward(x, dy, scale, None, None, *saved, eps, t["reserve"])
        else:
            gradients = aten.native_batch_norm_backward(
                dy, x, scale, None, None, *saved, True, eps, [True] * 3
            )
        return dict(zip(("dx", "dscale", "dshift"), gradients, strict=True))

    return call


def prelu(case: Case) -> Call:
    if case.op == "prelu":
        return lambda t: {"y": F.prelu(t["x"], t["weight"])}
    rank, count = len(case.layout("x").shape), case.layout("weight").shape[0]
    shape = [count if axis == 1 else 1 for axis in range(rank)]

    def call(t: Tensors) -> Tensors:  # What autograd runs.
        dx, dweight = aten._prelu_kernel_backward(t["dy"], t["x"], t["weight"].reshape(shape))
        return {"dx": dx, "dweight": dweight.sum_to_size(shape)}

    return call


def softmax(case: Case) -> Call:
    axis = case.spec.get("axis", -1)
    if not case.op.endswith("_backward"):
        forward = getattr(torch, case.op)
        return lambda t: {"y": forward(t["x"], axis)}
    backward = getattr(aten, f"_{case.op}_data")
    return lambda t: {"dx": backward(t["dy"], t["y"], axis, t["y"].dtype)}


def norm(case: Case) -> Call:
    shape, eps = case.layout("x").shape, case.spec.get("eps", 1e-5)
    rank = len(shape) - len(case.spec.get("axes", [-1]))
    row, column = shape[rank:], shape[:rank] + [1] * (len(shape) - rank)
    if "axes" in case.spec and case.axes(len(shape)) != list(range(rank, len(shape))):
        raise Unsupported
    groups = (*shape[:2], math.prod(shape[2:]), case.spec.get("groups"))

    def layer_norm_backward(t: Tensors) -> tuple[torch.Tensor, ...]:
        saved = t["mean"].reshape(column), t["rstd"].reshape(column)
        return aten.native_layer_norm_backward(
            t["dy"], t["x"], row, *saved, t["scale"], t["scale"], [True] * 3
        )

    def rms_norm_backward(t: Tensors) -> tuple[torch.Tensor, ...]:
        x, dy, rstd = t["x"], t["dy"], t["rstd"].reshape(column)
        if x.is_cuda:
            return aten._fused_rms_norm_backward(dy, x, row, rstd, t["scale"], [True] * 2)
        normal, g = x * rstd, dy * t["scale"]
        dx = rstd * (g - normal * (g * normal).mean(list(range(rank, len(shape))), keepdim=True))
        return dx.to(x.dtype), (dy * normal).sum_to_size(row).to(x.dtype)

    def group_norm_backward(t: Tensors) -> tuple[torch.Tensor, ...]:
        dense = (t[name].contiguous() for name in ("dy", "x", "mean", "rstd", "scale"))
        return aten.native_group_norm_backward(*dense, *groups, [True] * 3)

    function: Callable[[Tensors], tuple[torch.Tensor, ...]] = {
        "layer_norm": lambda t: torch.native_layer_norm(t["x"], row, t.get("scale"), t.get("shift"), eps),
        "rms_norm": lambda t: (F.rms_norm(t["x"], row, t.get("scale"), eps),),
        "group_norm": lambda t: (
            F.group_norm(t["x"], case.spec["groups"], t.get("scale"), t.get("shift"), eps),
        ),
        "layer_norm_backward": layer_norm_backward,
        "rms_norm_backward": rms_norm_backward,
        "group_norm_backward": group_norm_backward,
    }[case.op]
    names = ("dx", "dscale", "dshift") if case.op.endswith("_backward") else ("y", "mean", "rstd")
    return lambda t: dict(zip(names, function(t), strict=False))


FAMILIES: dict[Callable[[Case], Call], str] = {
    moves: "copy permute permute_backward reshape reshape_backward replicate "
    "replica_sum_backward reduce_backward",
    reverse: "reverse reverse_backward",
    reduce: "reduce replica_sum replicate_backward",
    logarithm: "log log1p",
    batch_norm: "batch_norm",
    batch_norm_backward: "batch_norm_backward",
    prelu: "prelu prelu_backward",
    program_call: "fused",
    softmax: "softmax softmax_backward log_softmax log_softmax_backward",
    norm: "layer_norm layer_norm_backward rms_norm rms_norm_backward group_norm group_norm_backward",
}


def torch_call(case: Case) -> Call:
    if call := call_for(case, IN_TORCH):
        return call
    for family, ops in FAMILIES.items():
        if case.op in ops.split():
            return family(case)
    raise Unsupported


def cudnn_call(case: Case) -> Call:
    if not case.op.startswith("batch_norm") or case.spec.get("stats") == "given":
        raise Unsupported
    if case.tensors[0].dtype == "bf16":
        raise Unsupported
    return (batch_norm if case.op == "batch_norm" else batch_norm_backward)(case, cudnn=True)


def with_saved(case: Case, tensors: Tensors) -> Tensors:
    """Adds what PyTorch's forward call would have saved for its backward call, so that this isn't timed."""
    if case.op == "batch_norm_backward":
        rstd = (tensors["variance"] + case.spec.get("eps", 1e-5)).rsqrt()
        saved = {"mean": tensors["mean"].contiguous(), "rstd": rstd}
        return {**tensors, **saved, "reserve": rstd.new_empty(0, dtype=torch.uint8)}
    if case.op.endswith("_norm_backward"):
        x = tensors["x"]
        like_x = case.op == "group_norm_backward" or (case.op == "layer_norm_backward" and not x.is_cuda)
        saved = {name: tensors[name].contiguous() for name in ("mean", "rstd") if name in tensors}
        return {**tensors, **{name: each.to(x.dtype) if like_x else each for name, each in saved.items()}}
    return tensors


def expected(case: Case, tensors: Tensors) -> Tensors:
    if case.op == "fused":
        return values_of(case, slices=True)[0](tensors)
    outputs = torch_call(case)(with_saved(case, tensors))
    if case.op == "batch_norm" and outputs["rstd"] is not None:
        x = tensors["x"]
        outputs["variance"] = x.var([0, *range(2, x.ndim)], correction=0)
    return outputs
