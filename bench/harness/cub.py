"""CUB from the CUDA toolkit, for one long row. Nothing is copied or allocated around its call."""

import ctypes
from collections.abc import Callable

import torch

from .cases import Case, Unsupported
from .nvcc import library
from .tensors import Tensors

FUNCTIONS = {
    "scans/cumsum-long": "cumsum",
    "order/sort-long-keys": "sort_keys",
    "order/sort-long-pairs": "sort_pairs",
}


def cub_call(case: Case, tensors: Tensors) -> Callable[[], object]:
    if case.name not in FUNCTIONS or not tensors["x"].is_cuda:
        raise Unsupported
    function, x = getattr(library("cub"), FUNCTIONS[case.name]), tensors["x"]
    operands = [x, tensors["y"]]
    if "i" in tensors:
        operands += [torch.arange(len(x), dtype=torch.int32, device=x.device), tensors["i"]]
    size = ctypes.c_size_t()

    def call(workspace: int | None) -> None:
        pointers = [ctypes.c_void_p(operand.data_ptr()) for operand in operands]
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if status := function(ctypes.c_void_p(workspace), ctypes.byref(size), *pointers, len(x), stream):
            raise RuntimeError(f"CUB gave CUDA error {status}")

    call(None)
    workspace = torch.empty(size.value, dtype=torch.uint8, device=x.device)
    return lambda: call(workspace.data_ptr())
