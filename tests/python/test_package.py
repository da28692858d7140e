"""Threads and types."""

import fcntl
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy

import hipkiln


def test_threads_get_their_own_results() -> None:
    def total(value: int) -> float:
        return float(hipkiln.reduce(numpy.full(1 << 18, value, numpy.float64), "sum"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(40))) == [value << 18 for value in range(40)]


def test_other_threads_run_while_a_plan_is_prepared(tmp_path: Path) -> None:
    # Preparing waits for the lock on the record, which only another thread of the same process can release.
    script = """
import sys, threading, time, numpy, hipkiln
call = threading.Thread(target=hipkiln.copy, args=[numpy.ones(3)])
call.start()
time.sleep(0.2)
assert call.is_alive()
fcntl.flock(record, fcntl.LOCK_UN)
"""
    lock = (
        f"import fcntl, os; fcntl.flock(record := open(os.environ['HIPKILN_RECORD'], 'w'), {fcntl.LOCK_EX})"
    )
    environment = os.environ | {"HIPKILN_RECORD": str(tmp_path / "specs.json")}
    subprocess.run([sys.executable, "-c", lock + script], env=environment, check=True, timeout=60)


def test_the_stubs_give_types(tmp_path: Path) -> None:
    (tmp_path / "user.py").write_text(
        "import hipkiln\n"
        "class Mine: ...\n"
        "y: Mine = hipkiln.reduce(Mine(), 'sum', axes=[0])\n"
        "hipkiln.fused('y = x', x=y, out=hipkiln.Output(y, beta=1))\n"
        "hipkiln.softmax(y, axis='last')\n"
        "z: int = hipkiln.copy(y)\n"
        "@hipkiln.jit\n"
        "def f(x: hipkiln.expr.Value, k: float) -> hipkiln.expr.Value:\n"
        "    x += 2 * hipkiln.expr.mean(x[1:, None] ** k, axis=-1)\n"
        "    return hipkiln.expr.where(x > 0, -hipkiln.expr.exp(x), k)\n"
        "f(y, 2)\n"
        "hipkiln.expr.atan2(1)\n"
        "n: int = 1 - hipkiln.expr.arange(3)\n"
        "error: IndexError = hipkiln.IndexError()\n"
        "text: str = hipkiln.IndexError()\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"(\S+): error", report) == [f"user.py:{line}" for line in (5, 6, 12, 13, 15)], report


def test_the_stubs_have_every_public_name(tmp_path: Path) -> None:
    names = {f"hipkiln.{name}" for module in (hipkiln, hipkiln._core) for name in dir(module)}
    names |= {f"hipkiln.expr.{name}" for name in hipkiln._elementwise.__all__}
    names.discard("hipkiln.backend")  # It is imported on its own, which another test may have done.
    uses = [f"print({name})" for name in sorted(names) if "._" not in name]
    (tmp_path / "user.py").write_text("\n".join(["import hipkiln", *uses]))
    subprocess.run([sys.executable, "-m", "mypy", "--strict", "user.py"], cwd=tmp_path, check=True)
