"""Indices, scans, order and random numbers in plain NumPy, under the language's names."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy

Array = numpy.typing.NDArray[Any]


def taking(read: Callable[[Array, Array, int], Array], default_axis: int) -> Callable[..., Array]:
    def take(x: Array, i: Array, axis: int = default_axis, fill: Any = None) -> Array:
        x, i = numpy.asarray(x), numpy.asarray(i, numpy.int64)
        axis, length = axis % x.ndim, x.shape[axis]
        is_inside = (-length <= i) & (i < length)
        if fill is None and not is_inside.all():
            raise IndexError(i[~is_inside])
        # An element is appended, which those outside read.
        margin = [(0, int(own == axis)) for own in range(x.ndim)]
        i = numpy.where(is_inside, i % max(length, 1), length)
        taken = numpy.asarray(read(numpy.pad(x, margin), i, axis))
        if fill is None:
            return taken
        return numpy.where(read(numpy.pad(numpy.ones(x.shape, bool), margin), i, axis), taken, fill)

    return take


def putting(take: Callable[..., Array], default_axis: int) -> Callable[..., Array]:
    def put(
        x: Array, i: Array, v: Array, axis: int = default_axis, fn: str = "set", drop: bool = False
    ) -> Array:
        places = take(numpy.arange(x.size).reshape(x.shape), i, axis, -1 if drop else None)
        values, places = numpy.broadcast_to(v, places.shape)[places >= 0], places[places >= 0]
        flat = x.astype(numpy.result_type(x, v)).flatten()
        if fn == "set":
            for place, value in zip(places, values, strict=True):
                flat[place] = value
        else:
            {"add": numpy.add, "max": numpy.maximum, "min": numpy.minimum}[fn].at(flat, places, values)
        return flat.reshape(x.shape)

    return put


def argsort(x: Array, axis: int = -1, descending: bool = False) -> Array:
    ranks = numpy.unique(x, return_inverse=True)[1].reshape(x.shape)
    return numpy.argsort(-ranks if descending else ranks, axis, kind="stable")


def sort(x: Array, axis: int = -1, descending: bool = False) -> Array:
    return numpy.take_along_axis(x, argsort(x, axis, descending), axis)


def argtopk(x: Array, k: int, axis: int = -1) -> Array:
    return argsort(x, axis, descending=True)[(slice(None),) * (axis % x.ndim) + (slice(k),)]


def topk(x: Array, k: int, axis: int = -1) -> Array:
    return numpy.take_along_axis(x, argtopk(x, k, axis), axis)


def running(function: numpy.ufunc) -> Callable[..., Array]:
    return lambda x, axis=-1: function.accumulate(x, axis)


def halves(number: Any) -> list[Any]:
    return [number & 0xFFFFFFFF, number >> 32 & 0xFFFFFFFF]


def uniform(shape: Sequence[int], seed: Any, stream: Any = 0) -> Array:
    count = math.prod(shape)
    blocks = numpy.arange((count + 3) // 4, dtype=numpy.uint64)
    seed, stream = numpy.asarray(seed).item(), numpy.asarray(stream).item()
    a, b, c, d = *halves(blocks), *(numpy.full_like(blocks, half) for half in halves(int(stream)))
    low_key, high_key = halves(int(seed))
    for turn in range(10):
        (a_low, a_high), (c_low, c_high) = halves(a * 0xD2511F53), halves(c * 0xCD9E8D57)
        keys = (low_key + turn * 0x9E3779B9) % 2**32, (high_key + turn * 0xBB67AE85) % 2**32
        a, b, c, d = c_high ^ b ^ keys[0], c_low, a_high ^ d ^ keys[1], a_low
    return numpy.asarray((numpy.stack([a, b, c, d], -1).ravel()[:count] >> 8) / 2**24).reshape(shape)


def normal(shape: Sequence[int], seed: Any, stream: Any = 0) -> Array:
    quantile = numpy.vectorize(NormalDist().inv_cdf, otypes=[float])
    return numpy.asarray(quantile(uniform(shape, seed, stream) + 2**-25))


take, take_along = taking(numpy.take, 0), taking(numpy.take_along_axis, -1)

FUNCTIONS: dict[str, Callable[..., Array]] = {
    "take": take,
    "take_along": take_along,
    "put": putting(take, 0),
    "put_along": putting(take_along, -1),
    "cumsum": running(numpy.add),
    "cumprod": running(numpy.multiply),
    "cummax": running(numpy.maximum),
    "cummin": running(numpy.minimum),
    "logcumsumexp": lambda x, axis=-1: numpy.logaddexp.accumulate(x.astype(float), axis),
    **{function.__name__: function for function in (sort, argsort, topk, argtopk, uniform, normal)},
}
