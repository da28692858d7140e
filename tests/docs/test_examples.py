"""Every fenced block of the README and the manual runs, or is what one prints. pages.py says how."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest
import shell
from exemptions import NOT_RUN, STAND_INS, UNCHECKED_TEXTS
from installation import Installation
from pages import (
    CONTEXTS,
    PAGES,
    blocks_in,
    context_file,
    examples,
    first_line_missing,
    has_program,
    in_context,
)
from reader import RUNNERS, Reader

Readers = Callable[[Path], Reader]


def cases(*languages: str) -> list[object]:
    return [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in languages
        if has_program(page, language)
    ]


@pytest.fixture(scope="session")
def reader_of(tmp_path_factory: pytest.TempPathFactory, installation: Installation) -> Readers:
    return cache(lambda page: Reader(page, tmp_path_factory.mktemp(page.stem), installation))


@pytest.mark.parametrize(("page", "language"), cases(*RUNNERS))
def test_the_examples_run(reader_of: Readers, page: Path, language: str) -> None:
    print(reader_of(page).output_of(language))


@pytest.mark.parametrize(("page", "language"), cases("text"))
def test_the_examples_print_what_is_shown(reader_of: Readers, page: Path, language: str) -> None:
    output = "".join(reader_of(page).output_of(kind) for kind in RUNNERS if has_program(page, kind))
    for text in examples(page, language):
        if not any(re.search(pattern, text) for pattern in UNCHECKED_TEXTS.get(page.stem, {})):
            assert first_line_missing(text, output) is None, output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_block_is_passed_over(page: Path) -> None:
    assert {block.language for block in blocks_in(page.read_text())} <= {*RUNNERS, "text"}


def test_every_exemption_and_context_is_used() -> None:
    commands = [line for page in PAGES for block in examples(page, "sh") for line in shell.commands_in(block)]
    subjects = dict.fromkeys(NOT_RUN | STAND_INS, commands)
    for page in PAGES:
        subjects |= dict.fromkeys(UNCHECKED_TEXTS.get(page.stem, {}), examples(page, "text"))
    assert [key for key, texts in subjects.items() if not any(re.search(key, text) for text in texts)] == []
    used = {context_file(page, language) for page in PAGES for language in RUNNERS}
    assert set(CONTEXTS.glob("*.*")) - used == {CONTEXTS / "project.cmake"}


def test_blocks_are_found_however_they_are_fenced() -> None:
    page = "```\na\n```\n- b\n  ```rust\n  c\n  ```\n~~~text\n$ d\ne\n~~~\n```c\nf // Prints: g\n```\n"
    found = [(block.language, block.code[0]) for block in blocks_in(page)]
    assert found == [("", "a"), ("rust", "c"), ("sh", "d"), ("text", "e"), ("c", "f"), ("text", "g")]


def test_a_context_drops_no_block() -> None:
    assert in_context(["a\n", "b\n", "c\n"], "1\n  # @ b\n2\n") == "1\n  a\n  b\n2\nc\n"


def test_a_wrong_result_is_noticed() -> None:
    assert first_line_missing("a  1\n...\nc ...\n", "a 1\nb 2\nc 3\n") is None
    assert first_line_missing("a 1\n", "a 12\n") == "a 1"
    assert first_line_missing("b\na\n", "a\nb\n") == "a"


@pytest.mark.parametrize(
    "command",
    ["pip install x", "hipkiln ops | tee x", "echo $(id)", "export A=redis://x", "hipkiln ops > /x"],
)
def test_an_unlisted_command_that_could_reach_outside_is_not_run(command: str) -> None:
    with pytest.raises(AssertionError, match="may reach beyond"):
        shell.runnable(command)


@pytest.mark.parametrize(
    "command",
    [
        "hipkiln bnech a.json",
        "A=1 hipkiln cache export a.tar --targets cpu",
        "bench/compare.py --pears eager",
        "bench/compare.py bench/workloads/{speed,absent}.json",
        "cmake --preset msan",
    ],
)
def test_a_mistake_is_noticed_without_running(installation: Installation, command: str) -> None:
    with pytest.raises(AssertionError):
        shell.check_without_running(command, installation.prefix / "bin/hipkiln")
