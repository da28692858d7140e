"""Adds the licences of what a repaired wheel bundles, and writes that wheel and the C++ archive.

finish.py WHEEL FOLDER
"""

import importlib.metadata
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

# The conda packages whose code is inside our own binaries. Shared libraries are traced to theirs.
LINKED_IN = """bzip2 clangdev cli11 fmt libarchive libboost libstdcxx lld llvmdev nlohmann_json xxhash zlib
zstd""".split()
FOR_CPP = ["bin", "include", "lib", "libexec", "share"]


def conda_packages() -> list[dict[str, Any]]:
    return [json.loads(record.read_text()) for record in Path(sys.prefix, "conda-meta").glob("*.json")]


def is_bundled(package: dict[str, Any], libraries: list[str]) -> bool:
    return package["name"] in LINKED_IN or any(f"lib/{name}" in package["files"] for name in libraries)


def add_licences(prefix: Path) -> None:
    # auditwheel puts a hash into each name: libtbb-1a2b3c4d.so.12.5.
    libraries = [
        library.name.rsplit("-", 1)[0] + "".join(library.suffixes)
        for library in (prefix / "lib/bundled").iterdir()
    ]
    packages = [package for package in conda_packages() if is_bundled(package, libraries)]
    known = {Path(file).name for package in packages for file in package["files"]}
    if unknown := {*libraries, *LINKED_IN} - known - {package["name"] for package in packages}:
        sys.exit(f"no package of the build's environment has a licence for {', '.join(unknown)}")

    licences = prefix / "share/doc/hipkiln/licenses"
    for package in packages:
        unpacked = Path(package["extracted_package_dir"])
        folders = [unpacked / "info/licenses", unpacked / "share/licenses"]
        folder = next(filter(Path.is_dir, folders), None) or sys.exit(f"{unpacked} holds no licence")
        shutil.copytree(folder, licences / package["name"])
    nanobind = importlib.metadata.distribution("nanobind")
    text = nanobind.read_text("licenses/LICENSE") or sys.exit("nanobind's package holds no licence")
    (licences / "nanobind").mkdir()
    (licences / "nanobind/LICENSE").write_text(text)


def forget_build_folders(prefix: Path) -> None:
    """auditwheel rewrites the search path only of a binary that needs a bundled library."""
    for binary in prefix.glob("libexec/hipkiln/*"):
        if "$ORIGIN" not in subprocess.check_output(["patchelf", "--print-rpath", binary], text=True):
            subprocess.run(["patchelf", "--remove-rpath", binary], check=True)


def write_archive(prefix: Path, folder: Path, name: str) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(folder / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        for part in FOR_CPP:
            archive.add(prefix / part, f"{name}/{part}", filter=anonymous)


def main(wheel: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([sys.executable, "-m", "wheel", "unpack", "--dest", work, wheel], check=True)
        (tree,) = Path(work).iterdir()
        add_licences(tree / "hipkiln")
        forget_build_folders(tree / "hipkiln")
        subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", folder, tree], check=True)
        write_archive(tree / "hipkiln", folder, f"{tree.name}-linux-x86_64")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
