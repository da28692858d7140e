"""Decides which of the manual's shell commands run, and checks the others without running them."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from exemptions import NOT_RUN, STAND_INS
from pages import ROOT

# What keeps to the test's folder. A page's other commands might install, or reach the network.
_HARMLESS = re.compile(
    r"((build/bin/)?hipkiln|\./\w+|bench/draw\.py|cmake --install|cc|c\+\+|pkg-config|export|cat|echo)( |$)"
)
_OUTSIDE = re.compile(r"://|(^|[ =:])(/|~|\.\./)")


def commands_in(block: str) -> list[str]:
    lines = block.replace("\\\n", " ").splitlines()
    return [line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")]


def is_run(command: str) -> bool:
    return not any(re.search(pattern, command) for pattern in NOT_RUN)


def simple_commands(command: str) -> list[list[str]]:
    """The words of each program's call, without the variables that are set before it."""
    words = shlex.shlex(command, posix=True, punctuation_chars=";&|()")
    words.whitespace_split = True
    calls: list[list[str]] = [[]]
    for word in words:
        if re.fullmatch(r"[;&|]+|\(", word):
            calls.append([])
        elif calls[-1] or not re.match(r"\w+=", word):
            calls[-1].append(word)
    return [call for call in calls if call]


def runnable(block: str) -> str:
    """The block's commands that run, with their stand-ins."""
    script = ""
    for command in filter(is_run, commands_in(block)):
        calls = simple_commands(command)
        for pattern, replacement in STAND_INS.items():
            command = re.sub(pattern, replacement, command)
        is_harmless = all(_HARMLESS.match(" ".join(call)) for call in calls) and not _OUTSIDE.search(command)
        assert is_harmless, f"this may reach beyond the test's folder, so see exemptions.py: {command}"
        script += command + "\n"
    return script


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def _files_named(word: str) -> list[Path]:
    """Those in a folder of the checkout, with braces expanded."""
    folder = re.match(r"(\.?[a-z]\w*)/[\w./{},-]+$", word)
    if not folder or folder[1] in ("build", "dist", ".venv") or not (ROOT / folder[1]).is_dir():
        return []
    return [ROOT / name for name in _output_of("bash", "-c", f"echo {word}").split()]


def _help_of(call: list[str], hipkiln: Path) -> str | None:
    """A text that has every option of the program, if it is one of ours."""
    if Path(call[0]).name == "hipkiln":
        subcommand = [word for word in call[1 : 3 if "cache" in call[1:2] else 2] if word[0] != "-"]
        text = _output_of(hipkiln, *subcommand, "--help")
        assert " ".join(["Usage: hipkiln", *subcommand]) in text, f"there is no such command: {call}"
        return text
    scripts = _files_named(call[1] if re.fullmatch("python3?|bash", call[0]) else call[0])
    return scripts[0].read_text() if scripts else None


def check_without_running(block: str, hipkiln: Path) -> None:
    subprocess.run(["bash", "-n"], input=block, text=True, check=True)
    presets = [entry["name"] for entry in json.loads((ROOT / "CMakePresets.json").read_text())["testPresets"]]
    for command in commands_in(block):
        assert set(re.findall(r"--preset (\w+)", command)) <= set(presets), command
        for call in simple_commands(command):
            for file in (file for word in call for file in _files_named(word)):
                assert file.exists(), f"there is no {file}: {command}"
            if (text := _help_of(call, hipkiln)) is not None:
                options = {word.partition("=")[0] for word in call if re.match("--[a-z]", word)}
                unknown = options - set(re.findall(r"--[a-z][\w-]*", text))
                assert not unknown, f"there is no option {unknown}: {command}"
