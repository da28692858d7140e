"""`hipkiln devices` gives a command for each thing that is missing."""

from pathlib import Path

import pytest
from conftest import Shell


def rows(hipkiln: Shell) -> dict[str, dict[str, str]]:
    report = hipkiln.json("devices")
    return {row["name"]: row for row in report["devices"] + report["tools"]}


def test_exactly_the_missing_have_a_command(hipkiln: Shell, tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    hipkiln.environment |= {
        "HIPKILN_WORKER_DIR": str(tmp_path),
        "HIPKILN_CACHE_DIR": str(tmp_path / "file"),
        "HIPKILN_CACHE_PATH": str(tmp_path),
    }
    found = rows(hipkiln)
    missing = {name for name, row in found.items() if not row["available"]}
    assert missing >= {"hipRTC", "NVRTC", "Clang", "cache", "layer", "shared tier", "service"}
    assert {name for name, row in found.items() if row["remedy"]} == missing
    printed = [line.strip() for line in hipkiln("devices").stdout.splitlines() if " run: " in line]
    assert printed == [f"run: {row['remedy']}" for row in found.values() if row["remedy"]]


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("hip", "HIPKILN_HIP_RUNTIME"),
        ("cuda", "HIPKILN_CUDA_DRIVER"),
        ("hipRTC", "HIPKILN_HIPRTC"),
        ("NVRTC", "HIPKILN_NVRTC"),
        ("Clang", "HIPKILN_WORKER_DIR"),
    ],
)
def test_no_package_is_advised_while_a_variable_would_hide_it(
    hipkiln: Shell, name: str, variable: str
) -> None:
    hipkiln.environment[variable] = "/missing"
    assert rows(hipkiln)[name]["remedy"] == f"unset {variable}"
