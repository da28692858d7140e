"""A hand-written kernel that only moves a case's sectors, once and in memory order."""

import ctypes
import functools

import torch

from .cases import Case
from .nvcc import library
from .tensors import Tensors
from .timers import GpuTimer

SECTOR_BYTES = 32  # The least that memory delivers. To change a part of one, it must be read first.
VECTOR_BYTES = 16
TURNS = [1, 2, 4, 8]


def sectors_of(tensor: torch.Tensor) -> tuple[int, int]:
    """At least so many hold its elements, and about so many of those also hold something else."""
    if tensor.numel() == 0:
        return 0, 0
    span, gaps, runs = tensor.element_size(), 0, 1
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        step = stride * tensor.element_size()
        if runs > 1 or step - span >= SECTOR_BYTES:
            runs *= extent
        elif step > 0:
            gaps = gaps * extent + (extent - 1 if step > span else 0)
            span += step * (extent - 1)
    sectors = -(-span // SECTOR_BYTES)
    return runs * sectors, runs * min(gaps + (span % SECTOR_BYTES != 0), sectors)


def bare_us(case: Case, tensors: Tensors, timer: GpuTimer) -> float:
    read = written = partial = 0
    for layout in case.tensors:
        sectors, partly = sectors_of(tensors[layout.name])
        if layout.is_output:
            written, partial = written + sectors - partly, partial + partly
        else:
            read += sectors
    buffers = [
        torch.randint(256, ((count + 1) * SECTOR_BYTES,), dtype=torch.uint8, device="cuda")
        for count in (read, written, partial)
    ]
    vectors = SECTOR_BYTES // VECTOR_BYTES
    counts = (ctypes.c_longlong * 3)(read * vectors, written * vectors, partial)

    def launch(turns: int) -> None:
        pointers = [ctypes.c_void_p(buffer.data_ptr()) for buffer in buffers]
        if status := library("bare").bare_stream(*pointers, counts, turns, ctypes.c_void_p(timer.stream)):
            raise RuntimeError(f"the bare stream gave CUDA error {status}")

    works = [functools.partial(launch, turns) for turns in TURNS]
    return timer.time_us(min(works, key=timer.time_replays))
