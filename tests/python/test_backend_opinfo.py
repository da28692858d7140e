"""PyTorch's own samples of its ops, through torch.compile, against eager: values, strides and aliasing.

The test takes a seeded sample of the ops. Run as a script, this file takes them all: see docs/torch.md.
"""

import argparse
import collections
import gc
import random
import warnings
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import hipkiln
from hipkiln.backend import Report, compile_graph, report

pytest.importorskip("expecttest", reason="PyTorch's samples import it")

from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

# Their results are random, uninitialised, or one of several right ones.
UNREPEATABLE = (
    "empty",
    "rand",
    "dropout",
    "bernoulli",
    "normal",
    "multinomial",
    "uniform",
    "rrelu",
    "lowrank",
)
UNREPEATABLE += ("cauchy", "exponential", "geometric", "fractional", "resize", "multi_head_attention")


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def outcome(function: Callable[..., Any], arguments: Any) -> tuple[list[torch.Tensor], list[Any]]:
    """The results, and their gradients under a fixed weighting."""
    results = tensors_in(function(*arguments))
    inputs = [x for x in tensors_in(arguments) if x.requires_grad]
    outputs = [y for y in results if y.requires_grad]
    if not inputs or not outputs:
        return results, []
    generator = torch.Generator().manual_seed(0)
    weights = [torch.rand(y.shape, generator=generator).to(y.dtype) for y in outputs]
    return results, list(torch.autograd.grad(outputs, inputs, weights, allow_unused=True))


def layout(y: torch.Tensor, arguments: Any) -> tuple[list[int], list[bool]]:
    strides = [stride for stride, size in zip(y.stride(), y.shape, strict=True) if size > 1 and y.numel()]
    return strides, [torch._C._is_alias_of(y, x) for x in tensors_in(arguments)]


def assert_close(got: Any, want: Any, exact: Callable[[], Any]) -> None:
    """Within PyTorch's default tolerance of eager, or else at most twice as far from f64 as eager is."""
    try:
        torch.testing.assert_close(got, want, equal_nan=True)
    except AssertionError:
        if not want.is_floating_point() or (got.dtype, got.shape) != (want.dtype, want.shape):
            raise
        truth = exact().double()
        allowance = 2 * (want - truth).nan_to_num(0, 0, 0).abs().max().item()
        rtol, atol = torch.testing._comparison.default_tolerances(want)
        torch.testing.assert_close(got.double(), truth, rtol=rtol, atol=atol + allowance, equal_nan=True)


def check_sample(op: Any, sample: Any, backend: Any = compile_graph, dynamic: bool = False) -> None:
    arguments = (sample.input, sample.args, sample.kwargs)

    def call(first: Any, others: Any, keywords: Any) -> Any:
        return op.op(first, *others, **keywords)

    def widened(x: torch.Tensor) -> torch.Tensor:
        return x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x

    def exact() -> Any:
        return outcome(call, tree_map_only(torch.Tensor, widened, arguments))

    want, want_gradients = outcome(call, arguments)
    torch._dynamo.reset()
    got, got_gradients = outcome(torch.compile(call, backend=backend, dynamic=dynamic), arguments)
    for place, (a, b) in enumerate(zip(got, want, strict=True)):
        assert_close(a, b, lambda place=place: exact()[0][place])
        if b.layout == torch.strided:
            assert layout(a, arguments) == layout(b, arguments), "strides or aliasing"
    for place, (a, b) in enumerate(zip(got_gradients, want_gradients, strict=True)):
        if a is None or b is None:
            assert all(gradient is None or not gradient.any() for gradient in (a, b))
        else:
            assert_close(a, b, lambda place=place: exact()[1][place])


def channels_last(x: Any) -> Any:
    if not isinstance(x, torch.Tensor) or x.dim() < 2:
        return x
    return x.detach().movedim(1, -1).contiguous().movedim(-1, 1).requires_grad_(x.requires_grad)


def samples_of(op: Any, dtype: torch.dtype, count: int, seed: int) -> list[Any]:
    """A third of them are given gaps, and a third have their second axis last in memory."""
    if dtype not in op.supported_dtypes("cpu") or any(word in op.name for word in UNREPEATABLE):
        return []
    has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    torch.manual_seed(seed)
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=has_gradient and dtype.is_floating_point))
    generator = random.Random(f"{seed} {op.name}")
    chosen = generator.sample(samples, min(count, len(samples)))
    if any(word in op.name for word in ("as_strided", "sparse", "view")):
        return chosen
    return [generator.choice([s, s.noncontiguous(), s.transform(channels_last)]) for s in chosen]


def full_name(op: Any) -> str:
    return f"{op.name}.{op.variant_test_name}".rstrip(".")


@pytest.mark.usefixtures("interpreted")
@pytest.mark.filterwarnings("error:hipkiln refused")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8], ids=str)
def test_a_seeded_sample_agrees_with_eager(dtype: torch.dtype) -> None:
    names = """add sub mul div.floor_rounding pow clamp where lt sum prod amax argmin var_mean cumsum sort cat
        gather scatter_add index_add index_put index_select __getitem__ flip repeat roll tril constant_pad_nd
        slice_scatter softmax logsumexp nn.functional.layer_norm nn.functional.gelu nn.functional.embedding
        nn.functional.cross_entropy nn.functional.max_pool2d bitwise_not neg sign masked_fill""".split()
    ops = [op for op in op_db if full_name(op) in names and dtype in op.supported_dtypes("cpu")]
    report(clear=True)
    for op in random.Random(str(dtype)).sample(ops, 12):
        for sample in samples_of(op, dtype, 1, seed=0):
            try:
                check_sample(op, sample)
            except AssertionError as error:
                raise AssertionError(f"{full_name(op)}: {sample.summary()}") from error
    assert report().regions > 0


def failure_of(op: Any, sample: Any, backend: Any, dynamic: bool) -> str | None:
    try:
        check_sample(op, sample, backend, dynamic)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def verdict(op: Any, samples: list[Any], dynamic: bool, is_verbose: bool) -> str:
    ran = Report()
    for sample in samples:
        report(clear=True)
        if failure := failure_of(op, sample, compile_graph, dynamic):
            if failure_of(op, sample, "aot_eager", dynamic):
                return "fails with aot_eager too"
            print(f"{full_name(op)}: {sample.summary()[:300]}\n    {failure}", flush=True)
            return "FAILS"
        # Empty tensors stay in PyTorch, where they cost nothing, so they don't count against an op.
        if all(x.numel() for x in tensors_in((sample.input, sample.args, sample.kwargs))):
            ran = Report(ran.regions + report().regions, fallbacks=ran.fallbacks + report().fallbacks)
    if not ran.regions:
        return "in PyTorch" if ran.fallbacks else "no kernel, or not traced"
    if ran.fallbacks and is_verbose:
        print(f"{full_name(op)} leaves", *(f"[{row.op}: {row.reason}]" for row in ran.fallbacks), flush=True)
    return "partly ours" if ran.fallbacks else "wholly ours"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="all by default")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--samples", type=int, default=2, help="of each op")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="say what the partly translated ops leave")
    parser.add_argument("--host-device", default="reference")
    options = parser.parse_args()
    hipkiln.set_host_device(options.host_device)
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "hipkiln refused")
    gc.freeze()  # Collections would otherwise walk the whole table of samples.
    verdicts = collections.defaultdict(list)
    for op in op_db:
        if not options.ops or full_name(op) in options.ops:
            if samples := samples_of(op, getattr(torch, options.dtype), options.samples, options.seed):
                verdicts[verdict(op, samples, options.dynamic, options.verbose)].append(full_name(op))
    gc.unfreeze()
    for name, ops in verdicts.items():
        print(f"{len(ops)} {name}: {' '.join(ops)}")
    raise SystemExit("FAILS" in verdicts)


if __name__ == "__main__":
    main()
