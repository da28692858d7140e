"""Takes a call through autograd, and through PyTorch's dispatcher where a tracer or a mode must see it.

There it is torch.ops.hipkiln.call, which writes no tensor, or `call_into`, which gives none.
"""

from typing import Any

import torch
from torch import Tensor

from .._core import SpecError
from . import checks
from .autograd import recorded
from .call import Call, Result, Tensors, decoded, encoded, needs_gradients, refusal, run, run_in_place
from .layouts import empty_results


def refuse_transforms(tensors: Tensors) -> None:
    for name, tensor in tensors.items():
        try:
            checks.refuse_transforms(tensor)
        except BufferError as error:
            raise refusal(name, error) from None


def _is_watched(tensors: Tensors) -> bool:
    return checks.is_in_dispatch_mode() or any(map(checks.lacks_elements, tensors.values()))


def _through_dispatcher(call: Call, tensors: Tensors) -> Tensors:
    results = torch.ops.hipkiln.call.default(*encoded(call, tensors))
    return dict(zip(call.results, results, strict=True))


def _below_autograd(call: Call, tensors: Tensors) -> Tensors:
    with torch._C._AutoDispatchBelowAutograd():
        return _through_dispatcher(call, tensors)


def _compute(call: Call, tensors: Tensors) -> Tensors:
    """Each result is new."""
    if _is_watched(tensors):
        return _through_dispatcher(call, tensors)
    return recorded(call, tensors, run, _compute) if needs_gradients(tensors) else run(call, tensors)


def _base(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def refuse_bad_writes(call: Call, tensors: Tensors) -> None:
    if not needs_gradients(tensors):
        return
    for name in call.given():
        written = tensors[name]
        if any(tensor.requires_grad and tensor.is_leaf for tensor in (written, _base(written))):
            raise refusal(name, "autograd can't follow a write to a leaf: call under torch.no_grad()")
        if call.op != "fused" and name.startswith("running_") and written.requires_grad:
            raise refusal(name, "autograd doesn't follow a running statistic: detach it")
        if call.op != "fused" and "roi" in tensors:
            raise SpecError("autograd can't follow a write to a region of an array: leave out 'out'")


def _write_by_copies(call: Call, tensors: Tensors) -> Tensors:
    """Autograd follows `copy_`, and the backward pass gets the old elements from clones."""
    operands = dict(tensors)
    written = [_base(tensors[name]) for name in call.given()]
    for name, tensor in tensors.items():
        if name in call.results and not call.results[name].reads_old:
            operands[name] = tensor.detach()
        elif any(_base(tensor) is base for base in written):
            operands[name] = tensor.clone()
    results = _compute(call, operands)
    return results | {name: tensors[name].copy_(results[name]) for name in call.given()}


def _write_through_dispatcher(call: Call, tensors: Tensors) -> Tensors:
    given = {name: tensors[name] for name in call.given()}
    written = empty_results(call, tensors) | given if len(given) < len(call.results) else given
    results = {
        name: Result(like=name, alpha=result.alpha, beta=result.beta, reads_old=result.reads_old)
        for name, result in call.results.items()
    }
    inputs = {name: tensor for name, tensor in tensors.items() if name not in written}
    text, operands, integers = encoded(call._replace(results=results), inputs | written)
    torch.ops.hipkiln.call_into.default(text, operands[: -len(written)], operands[-len(written) :], integers)
    return written


def execute(call: Call, tensors: Tensors) -> Tensors:
    """Every result by its name, written to the caller's tensor if there is one."""
    if not call.given():
        return _compute(call, tensors)
    if needs_gradients(tensors):
        return _write_by_copies(call, tensors)
    return (_write_through_dispatcher if _is_watched(tensors) else run_in_place)(call, tensors)


def _call(text: str, operands: list[Tensor], integers: list[Any]) -> list[Tensor]:
    with torch.no_grad():
        return list(run(*decoded(text, operands, integers)).values())


def _call_without_elements(text: str, operands: list[Tensor], integers: list[Any]) -> list[Tensor]:
    return list(empty_results(*decoded(text, operands, integers)).values())


def _call_under_autograd(text: str, operands: list[Tensor], integers: list[Any]) -> list[Tensor]:
    call, tensors = decoded(text, operands, integers)
    refuse_transforms(tensors)
    if needs_gradients(tensors):
        return list(recorded(call, tensors, _below_autograd, _compute).values())
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.hipkiln.call.default(text, operands, integers)


def _call_into(text: str, inputs: list[Tensor], written: list[Tensor], integers: list[Any]) -> None:
    with torch.no_grad():
        run_in_place(*decoded(text, [*inputs, *written], integers))


def _call_into_without_elements(
    text: str, inputs: list[Tensor], written: list[Tensor], integers: list[Any]
) -> None:
    empty_results(*decoded(text, [*inputs, *written], integers))  # For its errors.


def _call_into_under_autograd(
    text: str, inputs: list[Tensor], written: list[Tensor], integers: list[Any]
) -> None:
    call, tensors = decoded(text, [*inputs, *written], integers)
    refuse_transforms(tensors)
    if needs_gradients(tensors):  # A graph that was traced without them may be run with them.
        refuse_bad_writes(call, tensors)
        _write_by_copies(call, tensors)
        return
    with torch._C._AutoDispatchBelowAutograd():
        torch.ops.hipkiln.call_into.default(text, inputs, written, integers)


_LIBRARY = torch.library.Library("hipkiln", "FRAGMENT")


def _define(name: str, signature: str, real: Any, without_elements: Any, under_autograd: Any) -> None:
    # The results' strides follow the operands', so a compiler must not lay those out anew.
    keeps_strides = getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order)
    _LIBRARY.define(name + signature, tags=(torch.Tag.pt2_compliant_tag, keeps_strides))
    _LIBRARY.impl(name, real, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, under_autograd, "Autograd")
    torch.library.register_fake(f"hipkiln::{name}", without_elements, lib=_LIBRARY)


_define(
    "call",
    "(str call, Tensor[] tensors, SymInt[] integers) -> Tensor[]",
    _call,
    _call_without_elements,
    _call_under_autograd,
)
_define(
    "call_into",
    "(str call, Tensor[] inputs, Tensor(a!)[] written, SymInt[] integers) -> ()",
    _call_into,
    _call_into_without_elements,
    _call_into_under_autograd,
)
