"""The emitted source, through Clang's own program: it builds for other CPUs, and stays vector code."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

STRATEGIES = Path(__file__).with_name("strategies.json")
CLANG = shutil.which("clang++-19")
ARM = ["--target=aarch64-linux-gnu"]
AVX2 = ["--target=x86_64-linux-gnu", "-march=x86-64-v3"]
AVX512 = ["--target=x86_64-linux-gnu", "-march=x86-64-v4", "-mprefer-vector-width=512"]

pytestmark = pytest.mark.skipif(CLANG is None, reason="clang++-19 is not installed")


def sources(name, *options):
    emit = [os.environ["HIPKILN_PROGRAM"], "emit", STRATEGIES, "--target", "cpu", "--filter", name, *options]
    text = subprocess.run(emit, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [source for source in re.split(r"(?m)^// =+ .*\n", text) if source.strip()]


def assembly(source, machine):
    command = [
        CLANG,
        *machine,
        "-std=c++17",
        "-O2",
        "-fno-math-errno",
        "-nostdinc",
        "-S",
        "-o-",
        "-xc++",
        "-",
    ]
    return subprocess.run(command, input=source, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(
    ("machine", "vector"), [(ARM, r"\bq\d+\b|\bv\d+\.(16b|8h|4s|2d)\b"), (AVX512, r"%[yz]mm")]
)
def test_every_strategy_builds_for_other_machines(machine, vector):
    kernels = sources("/", "--tuning", "stream=1")
    assert len(kernels) >= STRATEGIES.read_text().count('"name"')
    for source in kernels:
        code = assembly(source, machine)
        # The parts of a split row have one total each.
        merges_rows = "merges = true" in source and "run_tasks<Rows<" in source
        assert re.search(vector, code) or merges_rows


@pytest.mark.parametrize(("machine", "register"), [(AVX2, "ymm"), (AVX512, "zmm")])
def test_f16_is_converted_and_compared_in_whole_registers(machine, register):
    (source,) = sources("map/f16-comparison", "--tuning", "stream=1")
    code = assembly(source, machine)
    for instruction in ("vcvtph2ps", "vcvtps2ph", "vmovntps"):
        assert re.search(f"{instruction}.*%{register}", code)
    assert "ucomis" not in code
