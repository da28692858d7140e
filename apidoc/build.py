#!/usr/bin/env python3
"""Builds the API reference: C++ and C from the public headers, and Python from the installed package."""

import argparse
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pdoc
import pdoc.render

import hipkiln

HERE = Path(__file__).resolve().parent


def build_cpp(folder: Path) -> None:
    variables = {"APIDOC_FOLDER": str(folder), "APIDOC_PYTHON": sys.executable}
    subprocess.run(["doxygen", HERE / "Doxyfile"], cwd=HERE.parent, env=os.environ | variables, check=True)


def take_signatures(module: ModuleType, stub: str) -> None:
    """Generated functions have no signature that pdoc can read, so those of their stub take their place."""
    declared = {"__name__": module.__name__, "__package__": "hipkiln"}
    exec(Path(hipkiln.__file__).with_name(stub).read_text(), declared)
    for name, function in declared.items():
        if inspect.isfunction(function):
            text = inspect.cleandoc(function.__doc__ or getattr(module, name).__doc__)
            # An op's tensors and attributes become a list.
            function.__doc__ = re.sub(r"(?m)^    (\w+):", r"- `\1`:", text).replace(":\n- ", ":\n\n- ")
            setattr(module, name, function)


def export_all(module: ModuleType) -> None:
    """Without `__all__`, pdoc leaves out what comes from the package's private modules."""
    vars(module)["__all__"] = [
        name
        for name, value in sorted(vars(module).items())
        if not name.startswith("_")
        and getattr(value, "__module__", "").startswith("hipkiln")
        and callable(value)
    ]


def build_python(folder: Path) -> None:
    take_signatures(hipkiln, "_core.pyi")
    take_signatures(hipkiln, "_ops.pyi")
    take_signatures(hipkiln.expr, "_elementwise.pyi")
    export_all(hipkiln)
    export_all(hipkiln.expr)
    pdoc.render.configure(docformat="markdown", show_source=False)
    pdoc.pdoc("hipkiln", "hipkiln.expr", "hipkiln.backend", output_directory=folder / "python")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE.parent / "build/apidoc")
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    build_cpp(folder)
    build_python(folder)
    print(shutil.copy(HERE / "index.html", folder))


if __name__ == "__main__":
    main()
