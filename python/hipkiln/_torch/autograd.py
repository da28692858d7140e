"""A call as a node of autograd's graph. Its backward pass is another call, so it has gradients too."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import backward
from .call import Call, Result, Tensors
from .op_table import op_named

Runner = Callable[[Call, Tensors], Tensors]


def _scaled(dy: Tensor, factor: float) -> Tensor:
    return dy if factor == 1 else dy * factor


class HipkilnCall(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, how: tuple[Call, list[str] | None, Runner, Runner, list[str]], *operands: Tensor
    ) -> tuple[Tensor, ...]:
        context.call, context.saved_outputs, run, context.compute, context.names = how
        call, saved_outputs = context.call, context.saved_outputs or ()
        tensors = dict(zip(context.names, operands, strict=True))
        results = run(call, tensors)

        saved = {name: tensors[name] for name in backward.inputs_to_save(call, tensors, saved_outputs)}
        context.unsaved = {name: (x.shape, x.dtype) for name, x in tensors.items() if name not in saved}
        saved |= {name: results[name] for name in saved_outputs}
        context.saved_names = list(saved)
        context.save_for_backward(*saved.values())

        learnt = context.learnt = [name for name, tensor in tensors.items() if tensor.requires_grad]
        context.mark_non_differentiable(
            *(
                results[name]
                for name, result in call.results.items()
                if not backward.sources_of(call, name, learnt) and not (result.beta != 0 and name in learnt)
            )
        )
        context.set_materialize_grads(False)
        return tuple(results.values())

    @staticmethod
    def backward(context: Any, *incoming: Tensor | None) -> tuple[Tensor | None, ...]:
        call: Call = context.call
        # The extension refuses lazy zeros and negations, which some of PyTorch's own rules give.
        arrived = {
            name: dy.resolve_neg()
            for name, dy in zip(call.results, incoming, strict=True)
            if dy is not None and not dy._is_zerotensor()
        }
        found = _input_gradients(context, arrived)
        for name, dy in arrived.items():
            if (beta := call.results[name].beta) != 0 and name in context.learnt:
                found[name] = _scaled(dy, beta) + found[name] if name in found else _scaled(dy, beta)
        return None, *(found.get(name) for name in context.names)


def _input_gradients(context: Any, arrived: Tensors) -> Tensors:
    call: Call = context.call
    reached = {name: backward.sources_of(call, name, context.learnt) for name in arrived}
    gradients = {name: _scaled(dy, call.results[name].alpha) for name, dy in arrived.items() if reached[name]}
    if not gradients:
        return {}
    wanted = [name for name in context.learnt if any(name in sources for sources in reached.values())]
    saved = dict(zip(context.saved_names, context.saved_tensors, strict=True))
    dy = next(iter(gradients.values()))
    for name, (shape, dtype) in context.unsaved.items():  # Nothing reads their elements.
        saved[name] = dy.new_empty((), dtype=dtype).expand(shape)
    has_op = context.saved_outputs is not None and list(gradients) == ["y"]
    step = (backward.by_backward_op if has_op else backward.by_grad)(call, saved, gradients, wanted)
    results = context.compute(step.call, step.tensors) if step.results else {}
    return {name: results[result] for name, result in step.results.items()}


def recorded(call: Call, tensors: Tensors, run: Runner, compute: Runner) -> Tensors:
    """`run` gives the results with gradients off, and `compute` makes the calls of the backward pass."""
    whole, saved_outputs = call, backward.outputs_to_save(call, tensors)
    if saved_outputs:
        needed = {name: Result() for name in saved_outputs} | call.results
        whole = call._replace(results={y: needed[y] for y in op_named(call.op).outputs if y in needed})
    results = HipkilnCall.apply((whole, saved_outputs, run, compute, list(tensors)), *tensors.values())
    return {name: result for name, result in zip(whole.results, results, strict=True) if name in call.results}
