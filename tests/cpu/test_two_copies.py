"""A process may hold hipkiln twice, such as the Python package's copy and a framework's."""

import ctypes
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

BUILD = Path(os.environ["HIPKILN_PROGRAM"]).parent.parent
LIBRARY = BUILD / "lib/libhipkiln.so"

pytestmark = pytest.mark.skipif(b"san_init" in LIBRARY.read_bytes(), reason="Python can't load a sanitizer")


class Copy:
    def __init__(self, folder):
        (folder / "lib").mkdir(parents=True)
        (folder / "libexec").symlink_to(BUILD / "libexec")
        self.library = ctypes.CDLL(shutil.copy(LIBRARY, folder / "lib"))
        self.context = ctypes.c_void_p()
        assert self.library.hipkiln_context_create(b"cpu", ctypes.byref(self.context)) == 0

    def run(self, program, x):
        tensors = {"x": {"dtype": "f32", "shape": x.shape}, "y": {}}
        spec = {"op": "fused", "program": program, "tensors": tensors}
        plan, y = ctypes.c_void_p(), np.zeros_like(x)
        assert self.library.hipkiln_prepare(self.context, json.dumps(spec).encode(), ctypes.byref(plan)) == 0
        buffers = (ctypes.c_void_p * 2)(x.ctypes.data, y.ctypes.data)
        count, no_bytes = ctypes.c_size_t(2), ctypes.c_size_t(0)
        assert self.library.hipkiln_launch(plan, buffers, count, None, no_bytes, None) == 0
        return y.tolist()


def test_each_copy_runs_its_own_kernel_of_a_name(tmp_path):
    x = np.array([1, 3, 5, 7], np.float32)
    assert Copy(tmp_path / "first").run("y = x + x", x) == [2, 6, 10, 14]
    assert Copy(tmp_path / "second").run("y = x * x", x) == [1, 9, 25, 49]
