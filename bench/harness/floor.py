"""The memory's speed: that of the fastest streaming loop."""

import json
import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import torch

from .cases import Build
from .library import Library, Plan
from .report import OURS
from .tensors import torch_device
from .timers import CpuTimer, GpuTimer, Work


def fastest_cpu_copy(build: Build, elements: int) -> Plan:
    """The winner of `hipkiln tune`, which stays out of the user's cache."""
    spec = {"op": "copy", "tensors": {"x": {"dtype": "f32", "shape": [elements]}}}
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, HIPKILN_CACHE_DIR=cache):
        file = Path(cache, "copy.json")
        file.write_text(json.dumps(spec))
        build.report("tune", file, "--device", "cpu", "--json")
        return Library(build, "cpu").prepare(spec)


class Floor:
    def __init__(self, build: Build, device: str, timer: CpuTimer | GpuTimer) -> None:
        self.timer = timer
        # `bench` races several schedules of our copy, whatever its case.
        any_case = ["--random", "1", "--max-bytes", "1KB", "--portable"]
        report = build.report("bench", *any_case, "--device", device, "--json")
        self.description: str = report["description"]

        x = torch.rand((128 if device == "cpu" else 256) << 20, device=torch_device(device))
        y = torch.empty_like(x)
        self.streamed_bytes = 2 * x.nbytes
        # One loop is PyTorch's, so that the floor doesn't rest on ours alone.
        eager_gb_s = self.gb_s_at(timer.time_us(lambda: torch.neg(x, out=y)))
        self.loops: dict[str, float] = {OURS: report["streaming_gb_s"], "eager": eager_gb_s}
        self.gb_s = max(self.loops.values())
        if device == "cpu":
            copy = fastest_cpu_copy(build, len(x))
            self.stream = lambda: copy.launch([x.data_ptr(), y.data_ptr()], 0, None)

    def gb_s_at(self, time_us: float) -> float:
        return float(self.streamed_bytes / time_us / 1e3)

    def beside(self, work: Work) -> tuple[float, float]:
        """The time of `work` in µs, and the memory's speed meanwhile in GB/s."""
        if isinstance(self.timer, GpuTimer):
            return self.timer.time_us(work), self.gb_s
        # A virtual machine shares its host's memory, whose speed can halve from one minute to the next.
        time_us, stream_us = self.timer.by_turns_us(work, self.stream)
        return time_us, max(self.gb_s_at(stream_us), self.loops["eager"])
