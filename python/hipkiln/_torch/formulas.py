"""Each op as a fused program, for `grad` to differentiate. The ops themselves never run these."""

from collections.abc import Callable, Collection, Iterable

from .call import Call

PREFIX = "_d"  # No formula has a name that starts so.


class Operands:
    """What a formula may ask of a call. `ranks` has its inputs, and `outputs` those that have a gradient."""

    def __init__(self, call: Call, ranks: dict[str, int], outputs: dict[str, int]) -> None:
        self.setting, self.ranks, self.outputs = call.setting, ranks, outputs

    def has(self, name: str) -> bool:
        return name in self.ranks

    def axes(self, key: str, rank: int) -> list[int]:
        listed = self.setting(key)
        if listed is None:
            return list(range(rank))
        return sorted(axis % rank for axis in ([listed] if isinstance(listed, int) else listed))

    def shape_of(self, output: str) -> str:
        return _extents(f"{PREFIX}out_{output}", self.outputs[output])


def _extents(name: str, rank: int, kept: Collection[int] | None = None) -> str:
    sizes = [f"size({name}, {axis})" if kept is None or axis in kept else "1" for axis in range(rank)]
    return f"[{', '.join(sizes)}]"


def _others(axes: Iterable[int], rank: int) -> list[int]:
    return sorted(set(range(rank)).difference(axes))


def _permute_backward(op: Operands) -> str:
    perm = [axis % op.ranks["dy"] for axis in op.setting("perm")]
    return f"dx = permute(dy, {sorted(range(len(perm)), key=perm.__getitem__)})"


def _reduce(op: Operands) -> str:
    correction = f", correction={op.setting('correction')}" if op.setting("fn") == "var" else ""
    return f"y = {op.setting('fn')}(x, axes={op.axes('axes', op.ranks['x'])}{correction})"


def _reduce_backward(op: Operands) -> str:
    rank = op.outputs["dx"]
    how = f"axes={op.axes('axes', rank)}, keepdims={op.ranks['dy'] == rank}"
    return f"x = broadcast(0.0, {op.shape_of('dx')}); dx = grad({op.setting('fn')}(x, {how}), x, dy)"


def _logarithm(op: Operands, function: str) -> str:
    lines, rank = ["v = x; inside = True"], op.ranks["x"]
    for axis in range(1, rank if op.has("roi") else 0):
        begin, length = (
            f"reshape(roi[:, {column}], {_extents('x', rank, [0])})" for column in (axis - 1, rank + axis - 2)
        )
        lines += [
            f"i = reshape(arange(size(x, {axis})), {_extents('x', rank, [axis])}); begin = {begin}",
            f"inside = inside & (begin >= 0) & (i < {length}) & (begin + i < size(x, {axis}))",
            f"v = take_along(v, begin + i, axis={axis}, fill=1)",
        ]
    lines.append("v = abs(v + bias)" if op.setting("abs") else "v = v + bias")
    if function == "log" and op.setting("avoid_zero"):
        lines.append("v = where(v == 0, 1, v)")  # Any constant has the same gradient.
    return "\n".join([*lines, f"y = where(inside, {function}(v), 0)"])


def _prelu(op: Operands) -> str:
    rank = op.ranks["x"]
    # A weight that all elements share ignores the axis, which x may then lack.
    axis = op.setting("axis") % rank if rank else 0
    shape = ", ".join("size(weight)" if other == axis else "1" for other in range(rank))
    return f"y = where(x > 0, x, reshape(weight, [{shape}]) * x)"


class Norm:
    """x as `v`, with statistics over the axes `over`, and parameters along the axes `along`."""

    def __init__(self, op: Operands, family: str) -> None:
        self.op, self.family, self.rank, self.shape = op, family, op.ranks["x"], _extents("x", op.ranks["x"])
        if family == "batch":
            self.along = op.axes("axis", self.rank)
            self.over = _others(self.along, self.rank)
        elif family == "group":
            groups = op.setting("groups")
            self.shape = self.shape.replace("size(x, 1)", f"{groups}, size(x, 1) // {groups}")
            self.rank += 1
            self.along, self.over = [1, 2], list(range(2, self.rank))
        else:
            self.along = self.over = op.axes("axes", self.rank)

    def parameter(self, name: str, absent: str = "") -> str:
        return f"reshape({name}, {_extents('v', self.rank, self.along)})" if self.op.has(name) else absent

    def statistic(self, name: str) -> str:
        return f"reshape({name}, {_extents('v', self.rank, _others(self.over, self.rank))})"

    def normalized(self) -> list[str]:
        """Assigns `n`, by the statistics that are given, or else by measured ones."""
        lines, has = [f"v = reshape(x, {self.shape})"], self.op.has
        if self.family == "rms":
            lines.append(f"centre = 0; spread = mean(v * v, axes={self.over})")
        elif has("mean"):
            lines.append(f"centre = {self.statistic('mean')}")
        else:
            lines.append(f"mean = mean(v, axes={self.over}); variance = var(v, axes={self.over})")
            lines.append("centre = mean; spread = variance")
        if has("variance"):
            lines.append(f"spread = {self.statistic('variance')}")
        lines.append(
            f"r = {self.statistic('rstd')}" if has("rstd") else "rstd = rsqrt(spread + eps); r = rstd"
        )
        return [*lines, "n = (v - centre) * r"]

    def forward(self) -> str:
        lines = [
            *self.normalized(),
            f"y = n * {self.parameter('scale', '1')} + {self.parameter('shift', '0')}",
        ]
        if self.op.has("residual"):
            lines.append("y = y + residual")
        if self.family == "batch" and self.op.setting("activation") != "none":
            is_relu = self.op.setting("activation") == "relu"
            lines.append("y = relu(y)" if is_relu else "y = where(y > 0, y, slope * y)")
        return "\n".join(lines)

    def backward(self, measures: bool = True) -> str:
        """The backward op's own formula, in which the saved statistics are inputs like the others."""
        lines = [*self.normalized(), f"g = reshape(dy, {self.shape})"]
        if self.op.has("mask"):
            lines.append("g = where(mask, g, slope * g)")
        scale = self.parameter("scale", "1")
        if self.op.has("count"):
            sums = f"{self.parameter('dshift')} + n * {self.parameter('dscale')}"
            lines.append(f"dx = r * {scale} * (g - ({sums}) / reshape(count, []))")
        else:
            batch = _others(self.along, self.rank)
            lines.append(f"dscale = sum(g * n, axes={batch}); dshift = sum(g, axes={batch}); h = g * {scale}")
            through_mean = "0" if self.family == "rms" else f"mean(h, axes={self.over})"
            through_both = f"{through_mean} + n * mean(h * n, axes={self.over})" if measures else "0"
            lines.append(f"dx = r * (h - ({through_both}))")
        return "\n".join([*lines, "dresidual = g"])


def _batch_norm_stats(op: Operands) -> str:
    over = Norm(op, "batch").over
    return f"mean = mean(x, axes={over}); variance = var(x, axes={over})"


# `formula_of` gives each output its shape, so a formula need only have the right elements.
FORMULAS: dict[str, Callable[[Operands], str]] = {
    "copy": lambda op: f"y = broadcast(x, {op.shape_of('y')})",
    "permute": lambda op: f"y = permute(x, {list(op.setting('perm'))})",
    "permute_backward": _permute_backward,
    "reverse": lambda op: f"y = flip(x, axes={op.axes('axes', op.ranks['x'])})",
    "reverse_backward": lambda op: f"dx = flip(dy, axes={op.axes('axes', op.ranks['dy'])})",
    "reshape": lambda op: "y = x",
    "reshape_backward": lambda op: "dx = dy",
    "reduce": _reduce,
    "reduce_backward": _reduce_backward,
    "replicate": lambda op: f"y = broadcast(x, {op.shape_of('y')})",
    "replicate_backward": lambda op: "dx = sum(dy, axes=[0])",
    "replica_sum": lambda op: "y = sum(x, axes=[0])",
    "replica_sum_backward": lambda op: f"dx = broadcast(dy, {op.shape_of('dx')})",
    "log": lambda op: _logarithm(op, "log"),
    "log1p": lambda op: _logarithm(op, "log1p"),
    "prelu": _prelu,
    "prelu_backward": lambda op: f"{_prelu(op)}; dx = grad(y, x, dy); dweight = grad(y, weight, dy)",
    "mish": lambda op: "y = x * tanh(softplus(x))",
    "softmax": lambda op: f"y = softmax(x, axis={op.setting('axis')})",
    "log_softmax": lambda op: f"y = log_softmax(x, axis={op.setting('axis')})",
    "softmax_backward": lambda op: f"dx = y * (dy - sum(dy * y, axis={op.setting('axis')}))",
    "log_softmax_backward": lambda op: f"dx = dy - exp(y) * sum(dy, axis={op.setting('axis')})",
    "batch_norm": lambda op: Norm(op, "batch").forward(),
    "batch_norm_stats": _batch_norm_stats,
    "batch_norm_backward": lambda op: Norm(op, "batch").backward(measures=op.setting("stats") == "batch"),
    "batch_norm_backward_reduce": lambda op: Norm(op, "batch").backward(),
    "batch_norm_backward_apply": lambda op: Norm(op, "batch").backward(),
    "layer_norm": lambda op: Norm(op, "layer").forward(),
    "layer_norm_backward": lambda op: Norm(op, "layer").backward(),
    "rms_norm": lambda op: Norm(op, "rms").forward(),
    "rms_norm_backward": lambda op: Norm(op, "rms").backward(),
    "group_norm": lambda op: Norm(op, "group").forward(),
    "group_norm_backward": lambda op: Norm(op, "group").backward(),
}

# As in PyTorch, no gradient flows from a running statistic.
WITHOUT_GRADIENT = frozenset({"mask", "count", "running_mean", "running_variance"})


def is_linear(call: Call) -> bool:
    """Then its gradient reads no input's elements."""
    if call.op == "reduce":
        return call.setting("fn") in ("sum", "mean")
    return call.op.startswith(("copy", "permute", "reverse", "reshape", "replica", "reduce_backward"))


def formula_of(call: Call, ranks: dict[str, int], outputs: dict[str, int]) -> str:
    op = Operands(call, ranks, outputs)
    return "\n".join([FORMULAS[call.op](op), *(f"{y} = reshape({y}, {op.shape_of(y)})" for y in outputs)])
