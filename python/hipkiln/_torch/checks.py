"""Finds the tensors and modes of PyTorch in which reading and writing memory isn't all that an op must do.

A check raises BufferError to refuse a call, and is true to divert it. It is slow, so the extension calls it
only if one of its doubts holds.
"""

import functools
import operator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

_WRAP_IT = "wrap the call in a torch.library.custom_op"

# What torch.compile and torch.export trace with.
STAND_INS = (FakeTensor, FunctionalTensor)

TENSOR_DOUBTS = (operator.attrgetter("requires_grad"), torch.Tensor.is_neg)
STAND_IN_DOUBTS = (*TENSOR_DOUBTS, torch.is_tensor)

# torch.func and meta tensors need none: they have no memory, and the extension checks whatever lacks that.
MODE_DOUBTS = (
    (torch._C._len_torch_dispatch_stack, 0),
    (torch._C._is_torch_function_mode_enabled, False),  # Tracing before dispatch always has one.
    (torch._C._is_tracing, False),
    (functools.partial(operator.getitem, vars(forward_ad), "_current_level"), -1),
)


def check_tensor(tensor: Any) -> bool:
    if tensor.is_neg():
        raise BufferError("its negation is pending: call resolve_neg()")
    return (tensor.requires_grad and torch.is_grad_enabled()) or isinstance(tensor, STAND_INS)


def _is_inside_autograd_function() -> bool:
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def is_in_dispatch_mode() -> bool:
    is_before_dispatch = torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)
    return is_before_dispatch or torch._C._len_torch_dispatch_stack() > 0


def lacks_elements(tensor: Any) -> bool:
    return isinstance(tensor, STAND_INS) or tensor.is_meta


def refuse_transforms(tensor: Any) -> None:
    # The tracer records such a function whole.
    if torch._C._is_tracing() and not _is_inside_autograd_function():
        raise BufferError(f"torch.jit.trace would take the result for a constant: {_WRAP_IT}")
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise BufferError(f"a transform of torch.func has wrapped it: {_WRAP_IT}")
    if torch._C._functorch.is_legacy_batchedtensor(tensor):
        raise BufferError("autograd has batched it: leave out vectorize=True or is_grads_batched=True")
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise BufferError("its forward-mode tangent would be lost: call from a torch.autograd.Function")


def check_in_mode(tensor: Any) -> bool:
    refuse_transforms(tensor)
    return is_in_dispatch_mode() or lacks_elements(tensor)
