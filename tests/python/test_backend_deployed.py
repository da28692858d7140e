"""A model that was recorded at one size trains at others in strict mode."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("model", "recorded", "others"),
    [("resnet", "8x32", ["7x32", "2x32"]), ("llama", "8x48", ["7x48", "3x17", "2x300"])],
)
def test_other_batch_sizes_and_lengths_need_no_compiler(
    model: str, recorded: str, others: list[str], tmp_path: Path
) -> None:
    def python(*arguments: object, **settings: object) -> str:
        environment = os.environ | {f"HIPKILN_{name}": str(value) for name, value in settings.items()}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    train = Path(__file__).with_name("deployed_models.py")
    python(train, model, recorded, RECORD=tmp_path / "used.json")
    python("-m", "hipkiln", "build", tmp_path / "used.json", "--target", "cpu", CACHE_DIR=tmp_path / "built")
    printed = python(train, model, recorded, *others, CACHE_DIR=tmp_path / "built", STRICT=1)
    assert int(printed.split()[0]) > 0
