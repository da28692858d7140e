"""One call of `take`, `put`, a scan, a sort or a generator at a time, on awkward tensors, against NumPy.

Tensors have every dtype, empty and unit axes, ties, the ends of their range, NaN and both zeros. Outputs take
their default dtype, or are updated in place.
"""

import math
import os
import random
from collections.abc import Iterator
from typing import Any

import numpy
import pytest
import torch
from numpy_language import FUNCTIONS, Array

import hipkiln

SEEDS = range(int(os.environ.get("HIPKILN_TEST_PROGRAMS", "600")))
FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint32, torch.uint16, torch.uint8]


def widened(x: torch.Tensor) -> Array:
    return x.to(torch.float64 if x.is_floating_point() else torch.int64).numpy()


def stored(values: Array, dtype: torch.dtype) -> Array:
    if dtype == torch.bool:
        return numpy.asarray(values != 0)
    if dtype.is_floating_point and dtype.itemsize > 1:
        return widened(torch.tensor(values.copy()).to(dtype))
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    return widened(torch.tensor(values.clip(limits.min, limits.max)).to(dtype))


class Call:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.dtype = self.dice.choice([*FLOATS, *INTEGERS, torch.bool])
        self.shape = self.extents(self.dice.randint(1, 3))
        self.axis = self.dice.randrange(-len(self.shape), len(self.shape))
        self.length = self.shape[self.axis]
        self.arguments: dict[str, Any] = {}
        self.tolerance = 0.0
        self.moves = False  # Then a zero keeps its sign.
        self.result_dtype = self.dtype
        self.text: str = self.dice.choice([self.take, self.put, self.put, self.scan, self.order])()

    def extents(self, rank: int) -> list[int]:
        return [self.dice.choice([0, *[1, 2, 3, 5, 9] * 3]) for _ in range(rank)]

    def add(self, name: str, shape: list[int], choices: list[Any], dtype: torch.dtype) -> None:
        values = self.dice.choices(choices, k=math.prod(shape))
        wide = torch.tensor(values, dtype=torch.float64 if dtype.is_floating_point else torch.int64)
        self.arguments[name] = wide.reshape(shape).to(dtype)

    def add_values(self, name: str, shape: list[int]) -> None:
        """Sums of the floats are exact in f32."""
        choices: list[float] = [0, 1]
        if self.dtype.is_floating_point:
            choices = [-2, -0.5, -0.0, 0, 1, 1, 3.5] * 2
            choices += self.dice.choice(
                [[], [math.nan], [-math.inf, math.inf][: 2 * (self.dtype.itemsize > 1)]]
            )
        elif self.dtype != torch.bool:
            limits = torch.iinfo(self.dtype)
            choices = [0, 1, 2, 2, 7, *self.dice.choice([[], [limits.min, limits.max, limits.max - 1]])]
        self.add(name, shape, choices, self.dtype)

    def add_indices(self, may_stray: bool) -> str:
        """Returns the suffix of the function that they suit."""
        suffix, shape = "", self.extents(self.dice.randint(0, 2))
        if self.dice.random() < 0.5:
            suffix, shape = "_along", [self.dice.choice([extent, extent, 1]) for extent in self.shape]
            shape[self.axis] = self.extents(1)[0]
        dtype = self.dice.choice(INTEGERS)
        limits, choices = torch.iinfo(dtype), list(range(-self.length, self.length))
        if may_stray:
            choices += [self.length, -self.length - 1, limits.min, limits.max, 2**32, 2**16, 2**8]
        self.add("i", shape, [own for own in choices if limits.min <= own <= limits.max], dtype)
        return suffix

    def take(self) -> str:
        self.add_values("x", self.shape)
        fills = self.length == 0 or self.dice.random() < 0.4
        self.moves = True
        fill = f", fill={True if self.dtype == torch.bool else 3}" if fills else ""
        return f"take{self.add_indices(fills)}(x, i, axis={self.axis}{fill})"

    def put(self) -> str:
        self.add_values("x", self.shape)
        drops = self.length == 0 or self.dice.random() < 0.4
        suffix = self.add_indices(drops)
        places = FUNCTIONS["take" + suffix](*map(widened, self.arguments.values()), self.axis, fill=0).shape
        self.add_values("v", [self.dice.choice([n, n, n, 1]) for n in places][self.dice.choice([0, 0, 1]) :])
        fn = self.dice.choice(["set", "add", "max", "min"])
        self.moves = fn == "set"
        if fn == "add" and self.dtype == torch.bool:
            self.result_dtype = torch.int64
        return f"put{suffix}(x, i, v, axis={self.axis}, fn='{fn}', drop={drops})"

    def scan(self) -> str:
        self.add_values("x", self.shape)
        function = self.dice.choice(["cumsum", "cumprod", "cummax", "cummin", "logcumsumexp"])
        if function == "logcumsumexp":
            self.result_dtype = self.dtype if self.dtype.is_floating_point else torch.float32
            self.tolerance = max(torch.finfo(self.result_dtype).eps, 1e-5)
        elif function in ("cumsum", "cumprod") and not self.dtype.is_floating_point:
            self.result_dtype = torch.int64
        elif function == "cumprod":
            self.tolerance = torch.finfo(self.dtype).eps
        return f"{function}(x, axis={self.axis})"

    def order(self) -> str:
        self.add_values("x", self.shape)
        prefix = self.dice.choice(["", "arg"])
        self.result_dtype = torch.int64 if prefix else self.dtype
        self.moves = True
        if self.dice.random() < 0.5:
            return f"{prefix}sort(x, axis={self.axis}, descending={self.dice.random() < 0.5})"
        return f"{prefix}topk(x, {self.dice.randint(0, self.length)}, axis={self.axis})"


def check(seed: int) -> None:
    call = Call(seed)
    wide = {name: widened(x) for name, x in call.arguments.items()}
    with numpy.errstate(all="ignore"):
        want = numpy.asarray(eval(call.text, FUNCTIONS | wide))
    context = f"seed {seed}: {call.text} of {call.arguments}"
    got = call.arguments["x"]
    if want.shape == got.shape and "arg" not in call.text and not call.tolerance and seed % 2:
        hipkiln.fused(f"x = {call.text}", **call.arguments)
    else:
        got = hipkiln.fused(f"y = {call.text}", **call.arguments)
        assert (got.dtype, got.shape) == (call.result_dtype, want.shape), context
    want = stored(want, got.dtype)
    if call.tolerance:
        numpy.testing.assert_allclose(widened(got), want, call.tolerance, call.tolerance, err_msg=context)
    else:
        numpy.testing.assert_array_equal(widened(got), want, context)
    if call.moves:
        assert (numpy.signbit(widened(got)) == numpy.signbit(want))[want == 0].all(), context


@pytest.fixture(params=["reference", "cpu", "sim:gfx942"])
def device(request: pytest.FixtureRequest) -> Iterator[str]:
    hipkiln.set_host_device(request.param)
    yield request.param
    hipkiln.set_host_device(os.environ.get("HIPKILN_TEST_HOST_DEVICE", "cpu"))


def test_one_call_agrees_with_numpy(device: str) -> None:
    for seed in range(5 * len(SEEDS)) if device == "reference" else SEEDS[len(device) :: 21]:
        check(seed)


@pytest.mark.parametrize("call", ["take(x, i, axis=1)", "put_along(x, i[None], 1.5, fn='add')"])
def test_a_bad_index_is_named_with_the_axiss_length(device: str, call: str) -> None:
    x = numpy.zeros((2, 37), numpy.float32)
    for bad in [37, -38, 2**32 + 1, -(2**63)]:
        with pytest.raises(ValueError, match=rf"index {bad}\b.*\b37\b"):
            hipkiln.fused(f"y = {call}", x=x, i=numpy.array([36, -37, bad]))
    assert hipkiln.fused(f"y = {call}", x=x, i=numpy.array([36, -37, 0])).shape[0] == 2


def test_random_numbers_follow_their_definition(device: str) -> None:
    program = "u = uniform([5, 1, 67], seed, stream); n = normal([5, 1, 67], seed, stream=stream)"
    u, n = numpy.empty((5, 1, 67), "f4", "F"), numpy.empty((5, 1, 67), "f4")
    for seed, stream in [(0, 0), (-1, -1), (2**63 - 1, 2**32), (0x0123456789ABCDEF, 5)]:
        hipkiln.fused(program, seed=seed, stream=numpy.array([stream]), u=u, n=n)
        numpy.testing.assert_array_equal(u, FUNCTIONS["uniform"](u.shape, seed, stream))
        numpy.testing.assert_allclose(n, FUNCTIONS["normal"](n.shape, seed, stream), rtol=3e-6)
