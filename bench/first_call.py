#!/usr/bin/env python3
"""Times the first `prepare` of each spec that needs a new kernel: with a warm compiler, and from disk."""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness.cases import Build, Case
from harness.library import Library

HERE = Path(__file__).resolve().parent

# Its kernels compile at once, so it starts several workers.
WARM_UP = {
    "op": "fused",
    "program": "y = tanh(x) / sum(erf(x), axes=[0, 1])",
    "tensors": {"x": {"dtype": "f64", "shape": [4096, 4096]}, "y": {}},
}


def prepare_ms(build: Build, device: str, cases: list[Case]) -> list[float]:
    library = Library(build, device)
    library.prepare(WARM_UP)
    times = []
    for case in cases:
        start = time.perf_counter()
        plan = library.prepare(case.spec)
        times.append((time.perf_counter() - start) * 1e3)
        del plan
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", type=Path, default=HERE / "workloads/speed.json")
    parser.add_argument("--device", choices=["cuda", "hip", "cpu"], default="cuda")
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="holds bin/ and lib/")
    arguments = parser.parse_args()
    build, selection = Build(arguments.build), [str(arguments.workload.absolute())]

    with tempfile.TemporaryDirectory() as cache:
        for name in ("HIPKILN_CACHE_PATH", "HIPKILN_REMOTE_CACHE"):
            os.environ.pop(name, None)
        # The vendors' compilers keep caches of their own.
        os.environ |= {"HIPKILN_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1", "AMD_COMGR_CACHE": "0"}
        target = build.target_of(arguments.device)
        kernels = build.report("emit", *selection, "--target", target, "--brief", "--json")["kernels"]
        first_users = {kernel["spec"] for kernel in kernels}
        cases = [case for case in build.cases(selection, target) if case.name in first_users]
        columns = []
        for _ in ("compiled", "from the cache"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                columns.append(process.submit(prepare_ms, build, arguments.device, cases).result())

    families: dict[str, list[tuple[float, float]]] = {}
    for case, compiled, cached in zip(cases, *columns, strict=True):
        families.setdefault(case.name.split("/")[0], []).append((compiled, cached))
    families |= {
        "all but batch_norm": [
            row for name, rows in families.items() if name != "batch_norm" for row in rows
        ],
        "all": [row for rows in families.values() for row in rows],
    }
    print("| family | specs | compiled: median, ms | the most | from the cache: median, ms | the most |")
    print("| --- |" + " ---: |" * 5)
    for name, times in families.items():
        cells = [
            f"{statistics.median(column):.2f} | {max(column):.2f}" for column in zip(*times, strict=True)
        ]
        print(f"| {name} | {len(times)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
