"""Ops, programs and functions under autograd, torch.compile and torch.export, and on meta tensors."""

import io
import weakref
from collections.abc import Callable
from typing import Any

import numpy
import pytest
import torch
from torch import Tensor
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import hipkiln
from hipkiln import Output, expr

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


def learnt(*shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
    """Positive, for logarithms and variances."""
    return (torch.rand(shape, dtype=torch.float64) + 0.5).to(dtype).requires_grad_()


def tuple_of(results: Any) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


X, C = (2, 4, 3), (4,)
MASK = torch.arange(24).reshape(X) % 3 > 0
ROI = torch.tensor([[1, 0, 2, 2], [2, 1, 9, 9]], dtype=torch.int32)
SAVED = {"x": X, "dy": X, "mean": C, "variance": C}
REDUCTIONS = "sum mean prod min max var l1 l2 logsumexp".split()

# An op, the shapes of its tensors, and its other arguments.
OPS: list[tuple[str, dict[str, tuple[int, ...]], dict[str, Any]]] = [
    ("copy", {"x": (4, 1)}, {"shape": X}),
    ("copy", {"x": ()}, {"out": Output(alpha=3)}),
    ("permute", {"x": X}, {"perm": [2, 0, 1]}),
    ("permute_backward", {"dy": X}, {"perm": [-1, 0, 1]}),
    ("reverse", {"x": X}, {}),
    ("reverse", {"x": X}, {"axes": []}),
    ("reverse_backward", {"dy": X}, {"axes": -1}),
    ("reshape", {"x": X}, {"shape": [-1, 2]}),
    ("reshape_backward", {"dy": X}, {"shape": [24]}),
    *(("reduce", {"x": X}, {"fn": fn, "axes": [0, -1]}) for fn in REDUCTIONS),
    ("reduce", {"x": X}, {"fn": "var", "correction": 1, "keepdims": True}),
    ("reduce", {"x": X}, {"fn": "sum", "axes": []}),
    ("reduce_backward", {"dy": C}, {"fn": "mean", "axes": [0, 2], "shape": X}),
    ("reduce_backward", {"dy": (2, 1, 3)}, {"fn": "sum", "axes": 1, "shape": X}),
    ("replicate", {"x": C}, {"count": 3}),
    ("replicate_backward", {"dy": X}, {}),
    ("replica_sum", {"x": X}, {}),
    ("replica_sum_backward", {"dy": C}, {"shape": [2, 4]}),
    ("log", {"x": X}, {"bias": -3, "abs": True, "avoid_zero": True}),
    ("log1p", {"x": X}, {"roi": ROI}),
    ("prelu", {"x": X, "weight": (3,)}, {"axis": -1}),
    ("prelu", {"x": C, "weight": (1,)}, {}),
    ("prelu_backward", {"x": X, "weight": C, "dy": X}, {}),
    ("mish", {"x": X}, {}),
    ("softmax", {"x": X}, {"axis": 1}),
    ("softmax", {"x": X}, {"out": Output(alpha=2)}),
    ("log_softmax", {"x": X}, {}),
    ("softmax_backward", {"y": X, "dy": X}, {"axis": 0}),
    ("log_softmax_backward", {"y": X, "dy": X}, {}),
    ("batch_norm", {"x": X}, {"axis": -1, "activation": "relu", "mean": False, "variance": False}),
    ("batch_norm", {"x": X, "scale": C, "shift": C, "residual": X}, {"activation": "leaky_relu", "eps": 0.1}),
    ("batch_norm", {"x": X, "scale": C, "mean": C, "variance": C}, {"stats": "given"}),
    ("batch_norm_stats", {"x": X}, {"count": False}),
    ("batch_norm_backward", SAVED | {"scale": C}, {"mask": MASK, "slope": 0.2, "dresidual": True}),
    ("batch_norm_backward", SAVED, {"stats": "given"}),
    ("batch_norm_backward_reduce", SAVED, {"mask": MASK}),
    (
        "batch_norm_backward_apply",
        SAVED | {"dscale": C, "dshift": C, "scale": C},
        {"count": torch.tensor([9])},
    ),
    ("layer_norm", {"x": X, "scale": (2, 3), "shift": (2, 3)}, {"axes": [2, 0]}),
    ("layer_norm", {"x": X}, {"mean": Output(shape=[2, 4]), "rstd": True}),
    ("layer_norm_backward", {"x": X, "dy": X, "mean": (2, 4), "rstd": (2, 4, 1), "scale": (3,)}, {}),
    ("rms_norm", {"x": X, "scale": (3,)}, {"rstd": True, "eps": 0.1}),
    ("rms_norm_backward", {"x": X, "dy": X, "rstd": (2, 4)}, {}),
    ("group_norm", {"x": X, "scale": C, "shift": C}, {"groups": 2}),
    ("group_norm_backward", {"x": X, "dy": X, "mean": (2, 2), "rstd": (2, 2), "scale": C}, {"groups": 2}),
]
each_op = pytest.mark.parametrize(("op", "shapes", "others"), OPS, ids=[case[0] for case in OPS])


def check_two_orders(function: Callable[..., Any], *inputs: Tensor) -> None:
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


def test_every_op_has_a_case() -> None:
    assert {case[0] for case in OPS} | {"fused"} == set(hipkiln._core._op_functions)


@each_op
def test_an_op_agrees_with_finite_differences(
    op: str, shapes: dict[str, Any], others: dict[str, Any]
) -> None:
    inputs = [learnt(*shape) for shape in shapes.values()]
    if op.startswith(("prelu", "mish")):
        inputs[0] = (inputs[0] - 1).detach().requires_grad_()
    check_two_orders(
        lambda *xs: getattr(hipkiln, op)(**dict(zip(shapes, xs, strict=True)), **others), *inputs
    )


@each_op
def test_an_op_gives_the_same_results_on_every_route(
    op: str, shapes: dict[str, Any], others: dict[str, Any]
) -> None:
    arguments = {name: learnt(*shape) for name, shape in shapes.items()} | others
    with torch.no_grad():
        direct = tuple_of(getattr(hipkiln, op)(**arguments))
    assert_close(tuple_of(getattr(hipkiln, op)(**arguments)), direct, rtol=0, atol=0)
    on_meta = {name: x.to("meta") if isinstance(x, Tensor) else x for name, x in arguments.items()}
    meta = tuple_of(getattr(hipkiln, op)(**on_meta))
    assert [(y.device.type, y.dtype, y.shape) for y in meta] == [("meta", y.dtype, y.shape) for y in direct]


INDICES = torch.tensor([2, 0, 2])


def update(x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
    m = x * 2
    return hipkiln.fused("m = m * flip(m) + w; y = m * x", m=m, x=x, w=w), m


def update_a_view(x: Tensor, w: Tensor) -> Tensor:
    whole = x.clone()
    hipkiln.fused("row = row * w", row=whole[1], w=w)
    return whole


def overwrite_the_input(x: Tensor, w: Tensor) -> Tensor:
    h = x * w
    return hipkiln.mish(h, out=h)


@hipkiln.jit
def gated(x: expr.Value, w: expr.Value, rate: float = 0.5, unused: object = None) -> Any:
    return expr.silu(x * w) * rate, expr.sum(x * x, axis=-1)


@hipkiln.jit
def scale_in_place(x: expr.Value, w: expr.Value) -> Any:
    x *= w
    return x


PROGRAMS: dict[str, Callable[[Tensor, Tensor], Any]] = {
    "broadcasts": lambda x, w: hipkiln.fused("y = sin(x) * w + k  # note", x=x, w=w, k=2),
    "one tensor twice": lambda x, w: hipkiln.fused("y = a * exp(b) * w", a=x, b=x, w=w),
    "several outputs": lambda x, w: hipkiln.fused("m = mean(x * w); y = (x - m) ** 2", x=x, w=w, m=True),
    "indices": lambda x, w: hipkiln.fused(
        "y = take(x, i, axis=1) * where(b, w, 1)", x=x, w=w, i=INDICES, b=True
    ),
    "its own grad": lambda x, w: hipkiln.fused("y = grad(tanh(x * w), x)", x=x, w=w),
    "taken names": lambda x, w: hipkiln.fused("_d = out * dtype; _din_out = _d * _d", out=x, dtype=w),
    "random": lambda x, w: hipkiln.fused("y = x * w * (uniform([2, 3], seed) > 0.4)", x=x, w=w, seed=7),
    "a shape read later": lambda x, w: hipkiln.fused(
        "v = w; y = sum(v) * x", x=x, w=w, v=Output(shape=[5, 3])
    ),
    "blend": lambda x, w: hipkiln.fused("y = x * w", x=x, w=w, out=Output(x.sin(), alpha=2, beta=-3)),
    "blended update": lambda x, w: hipkiln.fused("m = m * m * w", w=w, m=Output(x.sin(), beta=2)),
    "update": update,
    "update of a view": update_a_view,
    "out is the input": overwrite_the_input,
    "lists": lambda x, w: tuple(hipkiln.fused("y = x * x * s", x=[x, w], s=w)),
    "jit": gated,
    "jit in place": lambda x, w: scale_in_place(x.sin(), w),
    "checkpoint": lambda x, w: checkpoint(gated, x, w, use_reentrant=False),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_agrees_with_finite_differences(name: str) -> None:
    x, w = learnt(2, 3), learnt(3)
    check_two_orders(PROGRAMS[name], x, w)
    assert_close(PROGRAMS[name](x, w), PROGRAMS[name](x.detach(), w.detach()), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_gradient_is_rounded_once(dtype: torch.dtype) -> None:
    x, w, dy = learnt(5, 16, dtype=dtype), learnt(16, dtype=torch.float32), torch.randn(5, 16).to(dtype)
    exact = torch.autograd.grad(functional.rms_norm(x.double(), [16], w.double(), 1e-5), (x, w), dy.double())
    program = "y = x * rsqrt(mean(x * x, axes=[-1]) + 1e-5) * w"
    for y in hipkiln.rms_norm(x, w), hipkiln.fused(program, x=x, w=w):
        assert_close(torch.autograd.grad(y, (x, w), dy), exact)


def test_running_statistics_stay_outside_the_graph() -> None:
    x, ours, theirs = learnt(5, 3), torch.ones(2, 3).double(), torch.ones(2, 3).double()
    y = hipkiln.batch_norm(x, running_mean=ours[0], running_variance=ours[1])[0]
    assert_close((y, ours), (functional.batch_norm(x, *theirs, training=True), theirs))
    m, step = torch.zeros(1, 1).double(), torch.tensor(3)
    y = hipkiln.fused("m += detach(mean(x)); y = x * step; step += 1", m=m, x=x, step=step, y=True)[0]
    assert_close((m.item(), step.item()), (x.mean().item(), 4))
    assert not ours.requires_grad and not m.requires_grad
    assert_close(torch.autograd.grad(y.sum(), x)[0], torch.full_like(x, 3))


def test_an_input_that_no_used_output_reads_gets_no_gradient() -> None:
    x, w = learnt(3), learnt(3)
    hipkiln.fused("a = x * 2; b = w * 3", x=x, w=w, a=True)[0].sum().backward()
    assert (x.grad.tolist(), w.grad) == ([2, 2, 2], None)


@pytest.mark.parametrize("call", [hipkiln.softmax, hipkiln.copy, lambda x: hipkiln.reduce(x, "mean")])
def test_an_input_that_the_backward_pass_does_not_read_is_freed(call: Callable[[Tensor], Tensor]) -> None:
    h = learnt(3) * 2
    y, kept = call(h), weakref.ref(h)
    del h
    assert y.requires_grad and kept() is None


def change_a_saved_input() -> None:
    h = learnt(3) * 2
    y = hipkiln.mish(h)
    hipkiln.fused("h += 1", h=h)
    y.sum().backward()


REFUSED: dict[str, Callable[[], object]] = {
    "'p'.*leaf": lambda: hipkiln.fused("p -= 1", p=learnt(3)),
    "'y'.*leaf": lambda: hipkiln.log(torch.ones(2), out=learnt(3)[1:]),
    "running statistic": lambda: hipkiln.batch_norm(learnt(2, 3), running_mean=learnt(3) * 1),
    "'mean' is given as an input": lambda: hipkiln.batch_norm(learnt(2, 3), mean=torch.ones(3)),
    "batched": lambda: torch.autograd.functional.jacobian(hipkiln.mish, learnt(3), vectorize=True),
    "region": lambda: hipkiln.log(learnt(*X), ROI, out=torch.ones(X)),
    "modified by an inplace operation": change_a_saved_input,
    "depend on their order": lambda: hipkiln.fused("m += x", x=[learnt(3), learnt(3)], m=torch.ones(3)),
    "'bias'.*autograd": lambda: hipkiln.log(learnt(3), bias=learnt()),
    "'w' is NumPy's": lambda: hipkiln.fused("y = x * w", x=learnt(3), w=numpy.ones(3)),
    "'w'.*on cpu": lambda: hipkiln.fused("y = x * w", x=torch.ones(3, device="meta"), w=torch.ones(3)),
    "unknown argument 'z'": lambda: hipkiln.fused("y = x", x=learnt(3), z=1),
    r"test_autograd.py:\d+, in `x \* w`.*broadcast": lambda: gated(learnt(3), learnt(2)),
}


@pytest.mark.parametrize("words", REFUSED)
def test_refusals(words: str) -> None:
    with pytest.raises((hipkiln.SpecError, TypeError, RuntimeError), match=words):
        REFUSED[words]()


KEEP_THE_FORMAT: dict[str, Callable[[Tensor], Tensor]] = {
    "copy": lambda x: hipkiln.copy(x, dtype="f16"),
    "group_norm": lambda x: hipkiln.group_norm(x, 2),
    "softmax": lambda x: hipkiln.softmax(x, 1),
    "fused": lambda x: hipkiln.fused("y = gate * x", gate=x.new_ones(2, 4, *[1] * (x.dim() - 2)), x=x),
    "pooling": lambda x: hipkiln.fused("y = max(windows(x, [2]), axes=[-1], keepdims=False)", x=x),
    "jit": lambda x: gated(x, 2)[0],
    "lists": lambda x: hipkiln.fused("y = -x", x=[x.contiguous(), x])[1],
}


@pytest.mark.parametrize("name", KEEP_THE_FORMAT)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last, torch.channels_last_3d])
def test_results_and_gradients_keep_the_memory_format(name: str, layout: torch.memory_format) -> None:
    call, shape = KEEP_THE_FORMAT[name], (2, 4, 3, 3, 2) if layout is torch.channels_last_3d else (2, 4, 3, 5)
    x = torch.randn(shape).contiguous(memory_format=layout)
    assert_close(call(x), call(x.contiguous()), rtol=0, atol=0)
    for same in x, x.to("meta"), x.clone().requires_grad_():
        assert (y := call(same)).is_contiguous(memory_format=layout)
    assert torch.autograd.grad(y, same, torch.ones_like(y))[0].is_contiguous(memory_format=layout)


def test_other_orders_of_axes_give_row_major_results() -> None:
    x = torch.ones(2, 3, 3, 3).contiguous(memory_format=torch.channels_last)
    assert hipkiln.permute(x, [0, 2, 3, 1]).is_contiguous() and hipkiln.copy(x[0, 0].T).is_contiguous()


class Block(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(1)
        self.w = torch.nn.Parameter(torch.rand(4) + 0.5)
        self.register_buffer("running", torch.zeros(4))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x: Tensor) -> Tensor:
        h = hipkiln.batch_norm(x.sin(), self.w, activation="relu", running_mean=self.running)[0]
        h = hipkiln.fused("y = h * w + k * steps", h=h, w=self.w, k=x.shape[0], steps=self.steps.clone())
        hipkiln.fused("steps += 1", steps=self.steps)
        return hipkiln.softmax(gated(h, self.w, rate=0.25)[0], axis=0) * x


def check_training(module: Any, own: Any, batches: list[int]) -> None:
    """`own` has the module's parameters and buffers."""
    eager = Block()
    for batch in batches:
        x = torch.randn(batch, 4)
        got, want = module(x), eager(x)
        assert_close(got, want)
        assert_close(torch.autograd.grad(got.sum(), own.w), torch.autograd.grad(want.sum(), eager.w))
        assert_close(own.state_dict(), eager.state_dict())


def test_one_compiled_graph_trains_at_every_batch_size() -> None:
    block, counter = Block(), CompileCounterWithBackend("aot_eager")
    check_training(torch.compile(block, backend=counter, fullgraph=True, dynamic=True), block, [5, 6, 9])
    assert counter.frame_count == 1


def test_a_new_number_compiles_no_new_graph() -> None:
    counter, x, w = CompileCounterWithBackend("aot_eager"), learnt(2, 3), learnt(3)
    compiled = torch.compile(lambda rate: gated(x, w, rate)[0], backend=counter, fullgraph=True)
    counts = []
    for rate in 0.1, 0.2, 0.3:  # The second shows torch.compile that it changes.
        got, want = compiled(rate), gated(x, w, rate)[0]
        assert_close(torch.autograd.grad(got.sum(), x), torch.autograd.grad(want.sum(), x), rtol=0, atol=0)
        counts.append(counter.frame_count)
    assert counts[2] == counts[1]


def test_a_graph_is_not_reused_where_a_view_makes_another_extent() -> None:
    def halve(x: Tensor) -> Tensor:
        y = hipkiln.fused("y = x[::2]", x=x)
        return y * y.shape[0]

    compiled = torch.compile(halve, backend="eager", fullgraph=True, dynamic=True)
    for x in torch.ones(6), torch.ones(9):
        assert_close(compiled(x), halve(x))


def test_what_a_graph_cannot_hold_runs_outside_it() -> None:
    def both(x: Tensor, array: numpy.ndarray) -> tuple[Any, Any]:
        return hipkiln.log(x, out=Output(alpha=2)), hipkiln.log(array)

    x = learnt(3)
    y, array = torch.compile(both, backend="eager")(x, numpy.ones(2))
    assert type(array) is numpy.ndarray
    assert_close(torch.autograd.grad(y.sum(), x)[0], 2 / x)


def test_an_exported_program_is_saved_and_trains() -> None:
    file = io.BytesIO()
    shapes = {"x": {0: torch.export.Dim.AUTO}}
    with torch.no_grad():
        torch.export.save(torch.export.export(Block(), (torch.ones(5, 4),), dynamic_shapes=shapes), file)
    file.seek(0)
    module = torch.export.load(file).module()
    check_training(module, module, [5, 7])
