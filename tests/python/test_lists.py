"""Lists of arrays, against PyTorch's optimiser and against a call for each entry."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import pytest
import torch
from conftest import Library

import hipkiln
from hipkiln import expr

Random = Callable[..., numpy.ndarray]

ADAMW = """
m = m + c1 * (g - m)
v = v + c2 * (g * g - v)
p = p * (1 - lr * decay) - lr / bias1 * m / (sqrt(v / bias2) + eps)
"""
SHAPES = [(64,), (8, 3, 7, 7), (1000,), (33, 257), (5,), (), (0, 4), (40000,)]


@hipkiln.jit
def adamw(
    p: Any, g: Any, m: Any, v: Any, lr: Any, c1: Any, c2: Any, bias1: Any, bias2: Any, decay: Any, eps: Any
) -> None:
    m[...] = m + c1 * (g - m)
    v += c2 * (g * g - v)
    p[...] = p * (1 - lr * decay) - lr / bias1 * m / (expr.sqrt(v / bias2) + eps)


def numbers_of(step: int) -> dict[str, float]:
    return {
        "c1": 0.1,
        "c2": 0.001,
        "bias1": 1 - 0.9**step,
        "bias2": 1 - 0.999**step,
        "decay": 0.1,
        "eps": 1e-8,
    }


def fused_adamw(**names: Any) -> None:
    assert hipkiln.fused(ADAMW, **names) is names["p"]


@pytest.mark.parametrize("update", [fused_adamw, adamw])
def test_adamw_follows_pytorch(library: Library, random: Random, update: Callable[..., None]) -> None:
    starts = [numpy.array(random(*shape)) for shape in SHAPES]
    theirs = [torch.tensor(start, dtype=torch.float64) for start in starts]
    optimiser = torch.optim.AdamW(theirs, weight_decay=0.1)
    p = [library.put(start) for start in starts]
    m, v = ([library.put(numpy.zeros_like(start)) for start in starts] for _ in range(2))
    for step in range(1, 5):
        gradients = [numpy.array(random(*shape)) for shape in SHAPES]
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = torch.tensor(gradient, dtype=torch.float64)
        optimiser.param_groups[0]["lr"] = 0.125 / step
        optimiser.step()
        lr = library.put(numpy.array(0.125 / step, numpy.float32))
        update(p=p, g=tuple(map(library.put, gradients)), m=m, v=v, lr=lr, **numbers_of(step))
    for entry, parameter in enumerate(theirs):
        library.check(p[entry], parameter)
        library.check(m[entry], optimiser.state[parameter]["exp_avg"])
        library.check(v[entry], optimiser.state[parameter]["exp_avg_sq"], 1e-7)


def test_new_outputs_come_as_lists_for_any_dtypes_and_layouts(library: Library, random: Random) -> None:
    matrix = library.put(random(12, 50))
    halves = library.put(random(70).astype(numpy.float16))
    xs = [matrix, matrix[3, 1:], matrix[:, 7], matrix.T, halves, matrix[:0]]
    ys = hipkiln.fused("y = 2 * x", x=xs)
    assert type(ys) is list
    for x, y in zip(xs, ys, strict=True):
        assert y.dtype == x.dtype
        library.check(y, 2 * library.get(x), 0)


def test_each_entry_has_its_own_reduction(library: Library, random: Random) -> None:
    xs = [random(300), random(20, 30), random(300)]
    norms, ys = hipkiln.fused("n = l2(x, keepdims=False); y = x / n", x=list(map(library.put, xs)), n=True)
    for x, norm, y in zip(xs, norms, ys, strict=True):
        library.check(norm, numpy.linalg.norm(x))
        library.check(y, x / numpy.linalg.norm(x))


def test_outputs_of_two_shapes_and_a_blend(library: Library, random: Random) -> None:
    xs, ys = ([random(length) for length in (5, 2000, 70)] for _ in range(2))
    counts = [library.put(numpy.array([entry, 7], numpy.int32)) for entry in range(3)]
    out = list(map(library.put, ys))
    hipkiln.fused(
        "c = c + 1; y = 2 * x", x=list(map(library.put, xs)), c=counts, y=hipkiln.Output(out, alpha=3, beta=1)
    )
    for entry in range(3):
        library.check(counts[entry], [entry + 1, 8], 0)
        library.check(out[entry], 6 * xs[entry] + ys[entry])


def test_a_repeated_call_plans_nothing_and_a_new_size_compiles_nothing(random: Random) -> None:
    def counts_after(*lengths: int) -> tuple[int, int]:
        xs = [torch.tensor(random(length)) for length in lengths]
        for x, y in zip(xs, hipkiln.fused("y = 2 * x", x=xs), strict=True):
            assert torch.equal(y, 2 * x)
        counters = hipkiln.counters("cpu")
        return counters["plans_prepared"], counters["kernels_compiled"] + counters["kernels_from_cache"]

    plans, kernels = counts_after(10, 3000)
    assert counts_after(10, 3000) == (plans, kernels)
    assert counts_after(3000, 10, 77777)[1] == kernels


def test_a_decorated_function_fills_and_returns_entries_of_any_rank() -> None:
    @hipkiln.jit
    def fill(x: Any, value: Any) -> Any:
        x[...] = value
        return x, expr.sum(x, keepdims=False)

    xs = [numpy.zeros(shape, numpy.float32) for shape in [(2, 3), (5,)]]
    filled, sums = fill(xs, 3)
    assert filled is xs and all((x == 3).all() for x in xs)
    assert sums == [18, 15]
    with pytest.raises(hipkiln.SpecError, match=r"(?s)test_lists\.py.*in entry 1"):
        fill(xs, numpy.ones(3, numpy.float32))


def test_empty_lists() -> None:
    assert hipkiln.fused("y = 2 * x", x=[]) == []
    assert hipkiln.fused("z = x; y = 2 * x", x=(), z=True) == ([], [])
    assert adamw([], [], [], [], 0.1, **numbers_of(1)) is None


def test_autograd_learns_of_each_write() -> None:
    parameters = [torch.ones(3, requires_grad=True) for _ in range(3)]
    loss = (parameters[2] ** 2).sum()
    with pytest.raises(hipkiln.SpecError, match="entry 1: tensor 'x': autograd can't follow"):
        hipkiln.fused("x = x + 1", x=[torch.ones(3), *parameters])
    with torch.no_grad():
        with pytest.raises(hipkiln.SpecError, match="entry 3: tensor 'x': its negation is pending"):
            hipkiln.fused("x = x + 1", x=[*parameters, torch._neg_view(torch.ones(3))])
        hipkiln.fused("x = x + 1", x=parameters)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_bad_lists_are_refused_before_anything_is_written() -> None:
    a, b, frozen = (numpy.zeros(8, numpy.float32) for _ in range(3))
    frozen.flags.writeable = False
    for names, words in [
        ({"x": [a, b], "g": [frozen]}, "list 'x' has 2 entries, but 'g' has 1"),
        ({"x": [a, b], "g": [frozen, frozen[:3]]}, "entry 1: .*do not broadcast"),
        ({"x": [a, frozen], "g": 1}, "entry 1: .*read-only"),
        ({"x": [a, torch.zeros(8)], "g": 1}, "entry 1: tensor 'x' is PyTorch's"),
        ({"x": [a, b, a], "g": 1}, "would depend on their order"),
        ({"x": [a, b], "g": [b, frozen]}, "output 'x' of entry 1 may overlap tensor 'g' of entry 0"),
        ({"x": a, "g": [frozen, frozen]}, "would depend on their order"),
    ]:
        with pytest.raises(hipkiln.SpecError, match=words):
            hipkiln.fused("x = x + g + 1", **names)
    with pytest.raises(TypeError, match=r"'g' must be an array .* not NoneType"):
        hipkiln.fused("x = x + g + 1", x=[a, b], g=[frozen, None])
    assert not a.any() and not b.any()


def test_a_recording_builds_the_kernel_of_every_size(tmp_path: Path) -> None:
    def run(*arguments: str, **settings: str) -> None:
        subprocess.run([sys.executable, *arguments], env=os.environ | settings, check=True)

    def script(lengths: list[int]) -> str:
        arrays = f"[numpy.ones(n, 'float32') for n in {lengths}]"
        return f"import hipkiln, numpy; hipkiln.fused('y = 2 * x', x={arrays})"

    record, cache = str(tmp_path / "specs.json"), str(tmp_path / "cache")
    run("-c", script([4, 100]), HIPKILN_RECORD=record)
    run("-m", "hipkiln", "build", record, "--target", "cpu", HIPKILN_CACHE_DIR=cache)
    run("-c", script([7, 50000]), HIPKILN_CACHE_DIR=cache, HIPKILN_STRICT="1")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_graph_replays_a_list() -> None:
    xs = [torch.zeros(length, device="cuda") for length in range(2, 400)]
    lr = torch.ones((), device="cuda")
    hipkiln.fused("x = x + lr", x=xs, lr=lr)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        hipkiln.fused("x = x + lr", x=xs, lr=lr)
    lr.fill_(2)
    graph.replay()
    graph.replay()
    assert (torch.cat(xs) == 5).all()
