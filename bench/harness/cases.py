"""Specs with their layouts, as the command line infers them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Layout:
    name: str
    is_output: bool
    dtype: str
    shape: list[int]
    strides: list[int]
    offset: int
    range: list[int] | None = None  # Of its values, with both ends.


@dataclass(frozen=True)
class Case:
    name: str
    spec: dict[str, Any]
    tensors: list[Layout]  # In the order of a launch's buffers.
    floor_bytes: float
    strategy: str
    device: str  # As PyTorch names it.

    @property
    def op(self) -> str:
        return str(self.spec["op"])

    def layout(self, name: str) -> Layout:
        return next(tensor for tensor in self.tensors if tensor.name == name)

    def axes(self, rank: int) -> list[int]:
        """The `axes` of a reduction or a reversal, counted from the front."""
        return sorted(axis % rank for axis in self.spec.get("axes", range(rank)))

    def accumulates(self, name: str) -> bool:
        return bool((self.spec["tensors"].get(name) or {}).get("beta", 0) == 1)


class Unsupported(Exception):
    """A peer has no call for the case."""


@dataclass(frozen=True)
class Build:
    """A build folder or an install prefix."""

    folder: Path

    def report(self, *arguments: str | Path) -> Any:
        result = subprocess.run([self.folder / "bin/hipkiln", *arguments], stdout=subprocess.PIPE, text=True)
        if result.returncode != 0:
            raise SystemExit(result.returncode)  # It has said why.
        return json.loads(result.stdout)

    def target_of(self, device: str) -> str:
        for found in self.report("devices", "--json")["devices"]:
            if found["available"] and found["name"] in (device, f"{device}:0"):
                return str(found["target"])
        raise SystemExit(f"there is no device {device}: `hipkiln devices` says why")

    def cases(self, selection: list[str], target: str) -> list[Case]:
        return [
            Case(
                plan["name"],
                json.loads(plan["spec"]),
                [Layout(**tensor) for tensor in plan["tensors"]],
                plan["floor_bytes"],
                "+".join(kernel["strategy"] for kernel in plan["kernels"]),
                "cpu" if target == "cpu" else "cuda",
            )
            for plan in self.report("explain", *selection, "--target", target, "--no-compile", "--json")[
                "plans"
            ]
        ]
