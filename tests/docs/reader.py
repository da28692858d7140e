"""Does what a reader of one page would: runs its examples, in a folder of their own."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import jsonschema
import shell
from installation import BUILD, Installation
from pages import CONTEXTS, ROOT, context_file, examples, in_context


class Reader:
    def __init__(self, page: Path, folder: Path, installation: Installation) -> None:
        self.page, self.folder, self.installation = page, folder, installation
        self._outputs: dict[str, str] = {}
        for name in ("examples", "bench", "tests/specs/cases"):
            shutil.copytree(ROOT / name, folder / name)
        (folder / "build").symlink_to(BUILD)
        (folder / "page.json").write_text(f"[{','.join(examples(page, 'json'))}]")
        prefix = installation.prefix
        [self._library] = prefix.rglob("libhipkiln.so")
        self._environment = os.environ | {
            "PATH": f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "CMAKE_PREFIX_PATH": str(prefix),
            "PKG_CONFIG_PATH": str(self._library.with_name("pkgconfig")),
            # Examples tune and serve, which must reach no other test.
            "HIPKILN_CACHE_DIR": str(folder / "cache"),
            "HIPKILN_SERVICE": str(folder / "socket"),
            "HIPKILN_REMOTE_CACHE": "",
        }

    def output_of(self, language: str) -> str:
        """Runs the page's blocks in that language, once."""
        if language not in self._outputs:
            self._outputs[language] = RUNNERS[language](self, examples(self.page, language))
        return self._outputs[language]

    def _run(self, *command: str | Path, **variables: str) -> str:
        log = self.folder / "log"
        with log.open("w") as file:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        try:
            status = process.wait(timeout=300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # A script that fails may leave its service running.
        assert status == 0, f"{command} fails in {self.folder}:\n{log.read_text()}"
        return log.read_text()

    def _source(self, blocks: list[str], language: str) -> Path:
        context = context_file(self.page, language)
        file = self.folder / f"example{context.suffix}"
        file.write_text(in_context(blocks, context.read_text() if context.exists() else ""))
        return file

    def _specs(self, blocks: list[str]) -> str:
        schema = json.loads(self._run("hipkiln", "ops", "--schema"))
        for block in blocks:
            jsonschema.validate(json.loads(re.sub(r"^\s*//.*", "", block, flags=re.MULTILINE)), schema)
        for device in ("cpu", "sim:gfx90a"):
            report = json.loads(self._run("hipkiln", "test", "page.json", "--device", device, "--json"))
            assert report["passed"] >= len(blocks)
        return ""

    def _shell(self, blocks: list[str]) -> str:
        for block in blocks:
            shell.check_without_running(block, self.installation.prefix / "bin/hipkiln")
        return self._run("bash", "-euo", "pipefail", self._source(list(map(shell.runnable, blocks)), "sh"))

    def _python(self, blocks: list[str]) -> str:
        return self._run(
            sys.executable, self._source(blocks, "python"), PYTHONPATH=str(self.installation.site)
        )

    def _compiled(self, compiler: str, standard: str, source: Path) -> str:
        flags = shlex.split(self._run("pkg-config", "--cflags", "--libs", "hipkiln"))
        self._run(compiler, standard, "-O0", "-Wall", "-Werror", source, *flags, "-o", "example")
        return self._run("./example", LD_LIBRARY_PATH=str(self._library.parent))

    def _c(self, blocks: list[str]) -> str:
        return self._compiled(os.environ["CC"], "-std=c99", self._source(blocks, "c"))

    def _cpp(self, blocks: list[str]) -> str:
        return self._compiled(os.environ["CXX"], "-std=c++20", self._source(blocks, "cpp"))

    def _cmake(self, blocks: list[str]) -> str:
        """The blocks are alternatives, so each gets a project of its own."""
        output = ""
        for number, block in enumerate(blocks):
            (self.folder / "CMakeLists.txt").write_text((CONTEXTS / "project.cmake").read_text() + block)
            built = f"built-{number}"
            self._run("cmake", "-B", built, "-G", "Ninja", f"-DFETCHCONTENT_SOURCE_DIR_HIPKILN={ROOT}")
            # Such a build compiles the library, as the test `fetch_content` does.
            if "FetchContent" in block:
                assert "libhipkiln.so" in self._run("ninja", "-C", built, "-t", "commands", "all")
            else:
                self._run("cmake", "--build", built)
                output += self._run(f"{built}/my_program")
        return output


RUNNERS: dict[str, Callable[[Reader, list[str]], str]] = {
    "json": Reader._specs,
    "sh": Reader._shell,
    "python": Reader._python,
    "c": Reader._c,
    "cpp": Reader._cpp,
    "cmake": Reader._cmake,
}
