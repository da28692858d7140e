"""The build, installed as a user has it."""

import importlib.util
import os
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

import pytest
import tomllib
from pages import ROOT

BUILD = Path(os.environ["BUILD"])


class Installation:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def prefix(self) -> Path:
        subprocess.run(["cmake", "--install", BUILD, "--prefix", self._folder / "prefix"], check=True)
        return self._folder / "prefix"

    @cached_property
    def site(self) -> Path:
        """The Python package as pip would leave it, without pip's compile."""
        if os.environ["HAS_PYTHON_MODULE"] != "1" or not importlib.util.find_spec("torch"):
            pytest.skip("it needs HIPKILN_BUILD_PYTHON, and a Python with what .ci/requirements.txt lists")
        site = self._folder / "site"
        package = shutil.copytree(ROOT / "python/hipkiln", site / "hipkiln")
        subprocess.run(["cmake", "--install", BUILD, "--component=python", "--prefix", package], check=True)

        metadata = site / "hipkiln.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: hipkiln\n")
        groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
        with (metadata / "entry_points.txt").open("w") as file:
            for group, entries in groups.items():
                print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)
        return site
