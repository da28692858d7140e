"""Kernels as the real hipRTC compiles them: what can be known without an AMD GPU."""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"
sys.path.insert(0, str(BENCH))

from amd_code import (  # noqa: E402
    ACCESS,
    CARDS,
    OBJDUMP,
    Instruction,
    bytes_moved,
    compiled_kernels,
    hipkiln,
    listings,
    report,
    slots_a_byte,
)

PROGRAM = os.environ["HIPKILN_PROGRAM"]
HIPRTC6 = os.environ.get("HIPKILN_TEST_HIPRTC6")

# An MI210 has 7 lanes' instructions for each byte that its memory delivers.
MOST_INSTRUCTIONS_A_BYTE = 6

SWEEP = re.compile("rows|columns|broadcast_map")


@pytest.fixture(scope="module", params=["gfx90a", "gfx1030"])
def kernels(request):
    found = compiled_kernels(PROGRAM, BENCH / "workloads/speed.json", request.param)
    assert len({kernel["spec"] for kernel in found}) == 40
    assert len({(kernel["spec"], kernel["name"]) for kernel in found}) == len(found)
    return found


def unrolled_loops(instructions):
    """The innermost loops that repeat an access. The others do a sweep's edges, tails and merges."""
    loops = [(to, at) for at, _, to in instructions if to is not None and to <= at]
    for first, last in loops:
        if any((first, last) != other and first <= other[0] and other[1] < last for other in loops):
            continue
        body = [each for each in instructions if first <= each[0] <= last]
        accesses = Counter(op for _, op, _ in body if ACCESS.match(op))
        if max(accesses.values(), default=0) > 1 and all(op != "ds_bpermute_b32" for _, op, _ in body):
            yield body


def wide_operands(source):
    """How many operands the plan's sweeps load, and how many they store, in aligned pieces of 16 bytes."""
    vector = int(re.search(r"int vector = (\d+);", source)[1])
    operands = re.findall(r"\{(\d+), Access::(\w+),", source)
    wide = [access == "aligned" and int(size) * vector >= 16 for size, access in operands]
    sweeps = re.findall(r"(?s)struct Op::Step<\d*[13579]>.*?\n};", source)
    used = set(re.findall(r"io.template (load|store)<(\d+)>", "".join(sweeps)))
    return Counter(direction for direction, operand in used if wide[int(operand)])


def test_no_kernel_spills_or_outgrows_shared_memory(kernels):
    for kernel in kernels:
        assert (kernel["spills"], kernel["scratch_bytes"]) == (0, 0), kernel["name"]
        assert kernel["shared_bytes"] <= 64 << 10, kernel["name"]


@pytest.mark.skipif(OBJDUMP is None, reason="llvm-objdump-22 is not installed")
def test_loads_and_stores_are_as_wide_as_planned(kernels):
    checked = Counter()
    for kernel in kernels:
        found = Counter(op for _, op, _ in kernel["instructions"])
        for direction, operands in wide_operands(kernel["source"]).items():
            assert found[f"global_{direction}_dwordx4"] >= operands, (kernel["name"], direction)
            checked[direction] += 1
        if kernel["access_bytes"] == 16:
            assert found["global_load_dwordx4"] + found["global_store_dwordx4"], kernel["name"]
    assert min(checked["load"], checked["store"]) >= 20


@pytest.mark.skipif(OBJDUMP is None, reason="llvm-objdump-22 is not installed")
def test_vector_instructions_are_within_budget(kernels):
    for kernel in kernels:
        if kernel["strategy"] == "finish":
            continue
        instructions = kernel["instructions"]
        stretches = list(unrolled_loops(instructions)) if SWEEP.search(kernel["name"]) else [instructions]
        # A loop over what is held on chip has only shared memory's bytes.
        costs = [
            sum(op.startswith("v_") for _, op, _ in each) / (bytes_moved(each, "global") or bytes_moved(each))
            for each in stretches
        ]
        assert max(costs) <= MOST_INSTRUCTIONS_A_BYTE, kernel["name"]


@pytest.mark.skipif(OBJDUMP is None, reason="llvm-objdump-22 is not installed")
def test_no_branch_parts_the_loads_of_a_batch(kernels):
    batches = 0
    for kernel in kernels:
        name = kernel["name"]
        if not SWEEP.search(name):
            continue
        for loop in unrolled_loops(kernel["instructions"]):
            loads = [at for at, op, _ in loop if op.startswith("global_load")]
            if len(loads) > 1:
                batches += 1
                assert not [at for at, _, to in loop if to is not None and loads[0] < at < loads[-1]], name
    assert batches >= 20


@pytest.mark.skipif(OBJDUMP is None or not HIPRTC6, reason="it needs llvm-objdump-22 and hipRTC 6")
@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_no_comparison_is_with_a_zero_that_llvm_can_see(tmp_path, dtype):
    # hipRTC 6.3 would make this `x > 0 ? abs(x) : 0`.
    program = "a = where(x <= 0, 0 - x, x); y = where(x > 0, a, where(a > 0, a, 0))"
    tensors = {"x": {"dtype": dtype, "shape": [4096]}, "y": {}}
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps({"op": "fused", "program": program, "tensors": tensors}))
    hipkiln(
        PROGRAM, "build", spec, "--no-general", "--target", "gfx90a", cache=tmp_path, HIPKILN_HIPRTC=HIPRTC6
    )
    (text,) = listings("gfx90a", tmp_path)
    comparisons = re.findall(rf"v_cmp_\w+_{dtype}\w* ([^/]*)", text)
    assert comparisons
    assert not [operands for operands in comparisons if "0" in operands.replace(",", " ").split()]


def test_the_report_counts_a_loop_for_each_batch_and_a_displaced_block_once(capsys):
    code = [
        ("s_cbranch_execz", 8),
        ("v_mov_b32", None),
        ("global_load_dwordx4", None),
        ("global_load_dwordx4", None),
        ("v_exp_f32", None),
        ("v_add_f32", None),
        ("s_cbranch_execnz", 2),
        ("s_endpgm", None),
        ("v_mov_b32", None),
        ("s_branch", 1),
    ]
    kernel = {
        "spec": "sum",
        "strategy": "rows",
        "source": "unroll = 2;",
        "instructions": [Instruction(at, *each) for at, each in enumerate(code)],
        "grid": [1, 1],
        "block": 256,
        "vector_width": 4,
        "kept_extents": [],
        "reduced_extents": [256 * 4 * 8],
        "bytes_moved": 256 * 16 * 8,
        "shared_bytes": 20 << 10,
        "vector_registers": 100,
        "scalar_registers": 20,
        "spills": 0,
        "scratch_bytes": 0,
    }
    assert [slots_a_byte(kernel, card) * 128 for card in CARDS.values()] == [2 + 4 * 5, 2 + 4 * 3]
    assert [card.waves(kernel) for card in CARDS.values()] == [12, 16]
    assert report([kernel, kernel | {"spills": 1}, kernel | {"bytes_moved": 256}], "gfx942") == 2
    assert "can issue 7.7" in capsys.readouterr().out
