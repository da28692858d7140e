"""Builds this folder's CUDA files for the GPU at hand."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch


@functools.cache
def library(name: str) -> ctypes.CDLL:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        raise FileNotFoundError("nvcc is not on the PATH")
    major, minor = torch.cuda.get_device_capability()
    options = ["-O3", "-std=c++17", f"-arch=sm_{major}{minor}", "-shared", "-Xcompiler=-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, f"{name}.so")
        subprocess.run([nvcc, *options, Path(__file__).with_name(f"{name}.cu"), "-o", built], check=True)
        return ctypes.CDLL(str(built))
