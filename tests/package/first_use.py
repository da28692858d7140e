"""Runs the README's Python and command lines, and a compiled model, on the hipkiln that is installed.

first_use.py [DEVICE...]    # PyTorch's, for the model: cpu, cuda
"""

import contextlib
import copy
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

SOURCE = Path(__file__).resolve().parents[2]
README = (SOURCE / "README.md").read_text()


def run_readme() -> None:
    blocks = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    commands = re.findall(r"^build/bin/hipkiln (.*)", README, re.MULTILINE)
    assert blocks and commands
    exec("\n".join(blocks), {})
    program = [sys.executable, "-m", "hipkiln"]
    devices = subprocess.check_output([*program, "devices"], text=True)
    print(devices, flush=True)
    for command in commands:
        if "gfx" in command and re.search("hipRTC +missing", devices):
            print("Left out, without hipRTC: hipkiln", command)
        else:
            subprocess.run([*program, *shlex.split(command, comments=True)], check=True)


def train_step(device: str) -> None:
    torch.manual_seed(0)
    eager = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, activation="gelu").to(device)
    ours = copy.deepcopy(eager)
    x, weights = torch.randn(2, 16, 8, 64, device=device)
    want, got = eager(x), torch.compile(ours, backend="hipkiln", fullgraph=True)(x)
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-4)
    want.backward(weights)
    got.backward(weights)
    for mine, theirs in zip(ours.parameters(), eager.parameters(), strict=True):
        torch.testing.assert_close(mine.grad, theirs.grad, rtol=1e-4, atol=1e-4)
    print(f"A compiled transformer layer on {device} matches PyTorch, with its gradients")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(SOURCE / "examples", "examples")
        run_readme()
    for name in sys.argv[1:]:
        train_step(name)
