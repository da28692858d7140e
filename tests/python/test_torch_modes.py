"""Whatever in PyTorch wraps, traces or lazily changes a tensor, a call is right or is refused."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

import hipkiln

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")

X = torch.tensor([[1.0, 2.0], [4.0, 8.0]])


class Log(torch.autograd.Function):
    @staticmethod
    def forward(x: Tensor) -> Tensor:
        return hipkiln.log(x)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        context.save_for_backward(*inputs)
        context.save_for_forward(*inputs)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> Tensor:
        return dy / context.saved_tensors[0]

    jvp = backward


@torch.library.custom_op("hipkiln_tests::log", mutates_args=())
def custom_log(x: Tensor) -> Tensor:
    return hipkiln.log(x)


custom_log.register_fake(torch.empty_like)


class Observer(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        return op(*arguments, **keywords or {})


class Intercepting(Tensor):
    @classmethod
    def __torch_function__(cls, op: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        return super().__torch_function__(op, types, arguments, keywords)


def log(x: Tensor) -> Tensor:
    return hipkiln.log(x)


def jit_trace(function: Callable[[Tensor], Tensor]) -> Any:
    """The tracer behind torch.jit.trace, which newer versions have only privately."""
    return torch._C._create_function_from_trace("traced", function, (X,), lambda _: "", True, False, [])


def inside(mode: Any, call: Callable[[], Tensor]) -> Tensor:
    with mode:
        return call()


def with_dual(call: Callable[[Tensor], Any], primal: Tensor = X) -> Any:
    with forward_ad.dual_level():
        return call(forward_ad.make_dual(primal.clone(), torch.ones_like(primal)))


REFUSED = {
    "dual input": ("tangent", lambda: with_dual(log)),
    "dual output": ("tangent", lambda: with_dual(lambda y: hipkiln.log(X, out=y))),
    "dual attribute": ("'bias'.*tangent", lambda: with_dual(lambda b: hipkiln.log(X, bias=b), X[0, 0])),
    "dual without grad": ("tangent", lambda: inside(torch.no_grad(), lambda: with_dual(log))),
    "learnt attribute": ("'bias'.*autograd", lambda: hipkiln.log(X, bias=torch.ones((), requires_grad=True))),
    "learnt factor": ("'alpha'.*autograd", lambda: hipkiln.Output(alpha=torch.ones((), requires_grad=True))),
    "learnt dual": ("tangent", lambda: with_dual(log, X.clone().requires_grad_())),
    "learnt in jit.trace": ("constant", lambda: jit_trace(lambda x: log(x * torch.nn.Parameter(X)))),
    "jit.trace": ("constant", lambda: jit_trace(log)),
    "jit.trace without grad": ("constant", lambda: inside(torch.no_grad(), lambda: jit_trace(log))),
    "jit.trace in inference": ("constant", lambda: inside(torch.inference_mode(), lambda: jit_trace(log))),
    "vmap": ("torch.func", lambda: torch.vmap(log)(X)),
    "grad": ("torch.func", lambda: torch.func.grad(lambda x: log(x.detach()).sum())(X)),
    "jvp": ("torch.func", lambda: torch.func.jvp(log, (X,), (X,))),
    "functionalize": ("torch.func", lambda: torch.func.functionalize(lambda x: log(x[1]))(X)),
    "negated output": ("resolve_neg", lambda: hipkiln.log(X, out=torch._neg_view(X.clone()))),
    "lazy zeros": ("no memory", lambda: log(torch._efficientzerotensor(64)[32:])),
    "subclass": ("Intercepting.__torch_function__", lambda: log(X.as_subclass(Intercepting))),
    "jagged": ("NestedTensor", lambda: log(torch.nested.nested_tensor([X, X[1:]], layout=torch.jagged))),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_be_wrong_is_refused(case: str) -> None:
    words, call = REFUSED[case]
    log(X)  # A plan that is ready is no way past the checks.
    with pytest.raises((TypeError, hipkiln.SpecError), match=words):
        call()


RIGHT = {
    "default device": lambda x: inside(torch.device("cpu"), lambda: log(x)),
    "inference": lambda x: inside(torch.inference_mode(), lambda: log(x.clone())),
    "beside a dual": lambda x: with_dual(lambda _: log(x)),
    "beside vmap": lambda x: torch.vmap(lambda zero: zero + log(x))(torch.zeros(1))[0],
    "plain subclass": lambda x: log(x.as_subclass(type("Tagged", (Tensor,), {}))),
    "compile": lambda x: torch.compile(lambda x: log(x * 2 / 2) + 0, backend="aot_eager")(x),
    "make_fx": lambda x: make_fx(log)(X)(x),
    "make_fx before dispatch": lambda x: make_fx(log, pre_dispatch=True)(X)(x),
    "make_fx with symbols": lambda x: make_fx(log, tracing_mode="symbolic")(X)(x),
    "observer": lambda x: inside(Observer(), lambda: log(x)),
    "Function in jit.trace": lambda x: jit_trace(Log.apply)(x),
    "custom op in jit.trace": lambda x: jit_trace(custom_log)(x),
    "custom op in make_fx": lambda x: make_fx(lambda x: custom_log(x))(X)(x),
    "custom op before dispatch": lambda x: make_fx(lambda x: custom_log(x), pre_dispatch=True)(X)(x),
    "custom op in a mode": lambda x: inside(Observer(), lambda: custom_log(x)),
    "custom op in vmap": lambda x: torch.vmap(custom_log)(x),
    "custom op in functionalize": lambda x: torch.func.functionalize(custom_log)(x),
}


@pytest.mark.parametrize("case", RIGHT)
def test_the_rest_is_right(case: str) -> None:
    torch.testing.assert_close(RIGHT[case](3 * X), torch.log(3 * X))


@pytest.mark.parametrize("x", [X, X[:0], X[1]])
def test_a_tensor_without_elements_gives_another(x: Tensor) -> None:
    for stand_in in x.to("meta"), FakeTensorMode().from_tensor(x):
        y = log(stand_in)
        assert (type(y), y.device, y.shape) == (type(stand_in), stand_in.device, x.shape)


def test_an_autograd_function_gives_its_own_derivatives() -> None:
    torch.testing.assert_close(with_dual(lambda x: forward_ad.unpack_dual(Log.apply(x)).tangent), 1 / X)
    torch.testing.assert_close(torch.func.jvp(Log.apply, (X,), (X,))[1], torch.ones(2, 2))
    torch.testing.assert_close(torch.func.grad(lambda x: Log.apply(x).sum())(X), 1 / X)


@pytest.mark.parametrize(
    "write",
    [
        lambda saved: hipkiln.batch_norm(X, running_mean=saved),
        lambda saved: hipkiln.reduce(X, "sum", 0, out=hipkiln.Output(saved, beta=1)),
        lambda saved: hipkiln.fused("m = x; y = m", x=X[0, 1:], m=saved[1:]),
    ],
)
def test_autograd_learns_of_every_write(write: Callable[[Tensor], object]) -> None:
    saved = torch.ones(2)
    product = (torch.ones(2, requires_grad=True) * saved).sum()
    write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_a_lazy_clone_is_copied_before_it_is_written() -> None:
    original = X.clone()
    clone = torch._lazy_clone(original)
    hipkiln.log(X, out=clone)
    assert torch.equal(original, X)
    torch.testing.assert_close(clone, X.log())
