"""The array libraries to test with: NumPy and PyTorch on the CPU, and PyTorch and CuPy on a GPU."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy
import pytest
import torch

import hipkiln

HOST_DEVICE = os.environ.get("HIPKILN_TEST_HOST_DEVICE", "cpu")
hipkiln.set_host_device(HOST_DEVICE)


@dataclass
class Library:
    kind: type
    put: Callable[[numpy.ndarray], Any]
    get: Callable[[Any], numpy.ndarray]

    def check(self, got: Any, want: Any, tolerance: float = 1e-5) -> None:
        assert type(got) is self.kind
        want = want.detach().numpy() if isinstance(want, torch.Tensor) else numpy.asarray(want)
        assert tuple(got.shape) == want.shape
        numpy.testing.assert_allclose(self.get(got), want, rtol=tolerance, atol=tolerance)


@pytest.fixture(params=["numpy", "torch", "torch-gpu", "cupy"])
def library(request: pytest.FixtureRequest) -> Library:
    if request.param == "numpy":
        return Library(numpy.ndarray, numpy.array, numpy.asarray)
    if request.param != "torch" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if request.param == "cupy":
        cupy = pytest.importorskip("cupy")
        return Library(cupy.ndarray, cupy.array, lambda x: x.get(order="A"))
    device = "cpu" if request.param == "torch" else "cuda"
    return Library(
        torch.Tensor, lambda values: torch.tensor(values, device=device), lambda x: x.cpu().numpy()
    )


@pytest.fixture
def interpreted() -> Iterator[None]:
    """For tests of the front ends, which need no kernels."""
    hipkiln.set_host_device("reference")
    yield
    hipkiln.set_host_device(HOST_DEVICE)


@pytest.fixture
def random() -> Callable[..., numpy.ndarray]:
    generator = numpy.random.default_rng(1)
    return lambda *shape: generator.standard_normal(shape, numpy.float32)
