#!/usr/bin/env python3
"""Times hipkiln and its peers by one method, on the same tensors, and checks its outputs against PyTorch's.

It writes results.json, table.md and a chart of each workload. bench/README.md has the method.
"""

import argparse
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from harness import report
from harness.bare import bare_us
from harness.cases import Build, Case, Unsupported
from harness.files import replacing
from harness.floor import Floor
from harness.library import Library, Plan
from harness.peers import PEERS, warm_up
from harness.tensors import Tensors, make_tensors, mismatch, torch_device, widened
from harness.timers import CpuTimer, GpuTimer, Work
from harness.torch_calls import expected
from harness.touched import floor_bytes

HERE = Path(__file__).resolve().parent
DEFAULT_PEERS = {
    "cuda": "eager,cudnn,compile,slices,cupy,cub",
    "hip": "eager,compile,slices",
    "cpu": "eager,compile,slices,numpy",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", type=Path, help="spec files (default: workloads/speed.json)")
    parser.add_argument(
        "--random", type=int, default=0, metavar="N", help="add N random specs of 1 MB to 1 GB"
    )
    parser.add_argument("--seed", default="1", help="of the random specs")
    parser.add_argument(
        "--filter", default="", metavar="TEXT,...", help="only the cases whose name contains one"
    )
    parser.add_argument("--device", choices=DEFAULT_PEERS, default="hip" if torch.version.hip else "cuda")
    parser.add_argument(
        "--peers", help=f"some of {','.join(PEERS)}, or none (default: all that suit the device)"
    )
    parser.add_argument(
        "--bare", action="store_true", help="also time a kernel that only moves the sectors (NVIDIA)"
    )
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="holds bin/ and lib/")
    parser.add_argument("--out", type=Path, help="the folder to write to (default: BUILD/compare)")
    parser.add_argument(
        "-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="compiles at a time"
    )
    parser.add_argument(
        "--redraw", action="store_true", help="time nothing: report on OUT/results.json again"
    )
    arguments = parser.parse_args()
    peers = arguments.peers or DEFAULT_PEERS[arguments.device]
    arguments.peers = [] if peers == "none" else peers.split(",")
    if unknown := set(arguments.peers) - set(PEERS):
        parser.error(f"--peers has {', '.join(unknown)}, but takes {', '.join(PEERS)}")
    if arguments.bare and arguments.device != "cuda":
        parser.error("--bare needs --device cuda")
    if not arguments.workloads and not arguments.random:
        arguments.workloads = [HERE / "workloads/speed.json"]
    arguments.out = arguments.out or arguments.build / "compare"
    return arguments


class Comparison:
    def __init__(self, build: Build, device: str, peers: list[str], bare: bool) -> None:
        self.library, self.peers, self.bare = Library(build, device), peers, bare
        self.device = torch_device(device)
        self.timer = CpuTimer() if device == "cpu" else GpuTimer()
        self.floor = Floor(build, device, self.timer)

    def launcher(self, plan: Plan, case: Case, tensors: Tensors) -> Work:
        workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device=self.device)
        buffers = [tensors[layout.name].untyped_storage().data_ptr() for layout in case.tensors]
        return lambda: plan.launch(buffers, workspace.data_ptr(), self.timer.stream)

    def measure(self, case: Case) -> report.Row:
        row: report.Row = {"name": case.name, "spec": case.spec, "strategy": case.strategy}
        row |= {"agrees": None, "time_us": {}, "errors": {}}
        row["streaming_gb_s"] = self.floor.gb_s
        tensors = make_tensors(case, self.device)

        def check_and_time() -> float:
            launch = self.launcher(self.library.prepare(case.spec), case, tensors)
            wanted = None
            with suppress(Unsupported):
                wanted = expected(case, widened(case, tensors))
            launch()
            if wanted is not None:
                fault = mismatch(case, tensors, wanted)
                row["agrees"] = fault is None
                if fault:
                    raise ValueError(fault)
            time_us, row["streaming_gb_s"] = self.floor.beside(launch)
            return time_us

        def time_peer(peer: str) -> float:
            work = PEERS[peer](case, tensors)
            if peer == "cupy" and isinstance(self.timer, GpuTimer):
                return self.timer.time_cupy_us(work)
            return self.timer.time_us(work)

        for name in [report.OURS, *self.peers]:
            try:
                row["time_us"][name] = check_and_time() if name == report.OURS else time_peer(name)
            except Unsupported:
                pass
            except Exception as error:  # One failure must not cost the rest of a long run.
                row["errors"][name] = f"{type(error).__name__}: {error}".splitlines()[0]
        if self.bare and isinstance(self.timer, GpuTimer):
            row["bare_us"] = bare_us(case, tensors, self.timer)
        return row | {"floor_us": floor_bytes(case, tensors) / row["streaming_gb_s"] / 1e3}


def compare(arguments: argparse.Namespace) -> dict[str, Any]:
    build = Build(arguments.build)
    target = build.target_of(arguments.device)
    selections = {path.stem: [str(path.absolute())] for path in arguments.workloads}
    if arguments.random:
        sizes = ["--min-bytes", "1MB", "--max-bytes", "1GB", "--portable"]
        selections["random"] = ["--random", str(arguments.random), "--seed", arguments.seed, *sizes]
    workloads = {}
    for title, selection in selections.items():
        found: dict[str, Case] = {}
        for text in arguments.filter.split(","):
            chosen = [*selection, "--filter", text] if text else selection
            found |= {json.dumps([case.name, case.spec]): case for case in build.cases(chosen, target)}
            build.report(
                "build", *chosen, "--no-general", "--target", target, "-j", str(arguments.jobs), "--json"
            )
        workloads[title] = list(found.values())

    device = torch_device(arguments.device)
    warm_up([case for cases in workloads.values() for case in cases], arguments.peers, device, arguments.jobs)
    comparison = Comparison(build, arguments.device, arguments.peers, arguments.bare)
    names = [report.OURS, *arguments.peers]
    results: dict[str, Any] = {"description": comparison.floor.description, "torch": torch.__version__}
    results |= {"contenders": names, "streaming": comparison.floor.loops, "workloads": {}}

    print(
        f"{results['description']}, streaming GB/s at the start: {results['streaming']}",
        report.header(names),
        sep="\n",
    )
    for title, cases in workloads.items():
        for case in cases:
            row = comparison.measure(case)
            results["workloads"].setdefault(title, []).append(row)
            torch.cuda.empty_cache()  # Or each graph's private pool stays reserved.
            print(report.case_line(row, names), row["errors"] or "", flush=True)
            with replacing(arguments.out / "results.json") as file:  # A cut run keeps what it has.
                file.write_text(json.dumps(results))
    return results


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = (
        json.loads((arguments.out / "results.json").read_text()) if arguments.redraw else compare(arguments)
    )
    summary = report.write_report(results, arguments.out).splitlines()
    print("", *(line for line in summary if not line.startswith("| ") or "**" in line), sep="\n")
    return int(any(report.OURS in row["errors"] for rows in results["workloads"].values() for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
