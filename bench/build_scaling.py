"""Times `hipkiln build -j N` into an empty cache, for N = 1, 2, 4 and 8 as far as there are cores."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

BENCH = Path(__file__).resolve().parent


def build(program: str, specs: list[str], target: str, jobs: int) -> tuple[int, float]:
    """Gives the number of kernels, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as cache:
        alone = {"CACHE_DIR": cache, "CACHE_PATH": "", "REMOTE_CACHE": "", "SERVICE": "off"}
        environment = os.environ | {f"HIPKILN_{name}": value for name, value in alone.items()}
        command = [program, "build", *specs, "--no-general", "--target", target, "-j", str(jobs), "--json"]
        start = time.perf_counter()
        result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        return json.loads(result.stdout)["compiled"], time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "specs", nargs="*", default=[str(BENCH / "workloads")], help="default: bench/workloads"
    )
    parser.add_argument("--program", default=str(BENCH.parent / "build/bin/hipkiln"))
    parser.add_argument("--target", default="sm_90")
    arguments = parser.parse_args()

    cores = len(os.sched_getaffinity(0))
    counts = [jobs for jobs in (1, 2, 4, 8) if jobs <= cores]
    # Brings the compiler's files into memory, which would otherwise be charged to -j 1.
    build(arguments.program, arguments.specs, arguments.target, cores)
    print(f"{cores} cores, {arguments.target}\n -j  kernels  seconds  speed-up  of N")
    serial = 0.0
    for jobs in counts:
        kernels, seconds = build(arguments.program, arguments.specs, arguments.target, jobs)
        serial = serial or seconds
        gain = serial / seconds
        print(f"{jobs:3} {kernels:8} {seconds:8.2f} {gain:9.2f} {gain / jobs:5.2f}", flush=True)


if __name__ == "__main__":
    main()
