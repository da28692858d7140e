"""Reads the fenced blocks of the manual's pages, and puts them into their context.

A page's blocks of one language run as one program. `context/PAGE.LANGUAGE`, such as `context/api.cpp`,
has what they take for granted, and checks what they did. There a comment `@ WORDS` stands for the
page's next blocks, up to the first that has those words. The remaining blocks go at the end.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONTEXTS = Path(__file__).with_name("context")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_FENCE = re.compile(r"^ *(`{3,}|~{3,})(.*)\n((?:.*\n)*?) *\1$", re.MULTILINE)
_MARKER = re.compile(r"^( *)(?:#|//) @ (.+)\n", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    code: str


def blocks_in(markdown: str) -> list[Block]:
    """A line `$ COMMAND` of a text is a shell block, and a comment `Prints: LINE` in code is a text."""
    blocks = []
    for _, language, indented in _FENCE.findall(markdown):
        code = textwrap.dedent(indented)
        if language == "text":
            blocks += [Block("sh", line) for line in re.findall(r"^\$ (.*\n)", code, re.MULTILINE)]
            code = re.sub(r"^\$ .*\n", "", code, flags=re.MULTILINE)
        blocks.append(Block(language, code))
        blocks += [Block("text", line) for line in re.findall(r"(?:#|//) Prints: (.*\n)", code)]
    return blocks


def examples(page: Path, language: str) -> list[str]:
    return [block.code for block in blocks_in(page.read_text()) if block.language == language]


def context_file(page: Path, language: str) -> Path:
    return CONTEXTS / f"{page.stem}.{'py' if language == 'python' else language}"


def has_program(page: Path, language: str) -> bool:
    """A context without blocks prints what the page's texts show."""
    return bool(examples(page, language)) or context_file(page, language).exists()


def in_context(blocks: list[str], context: str) -> str:
    remaining = list(blocks)

    def next_blocks(marker: re.Match[str]) -> str:
        indent, words = marker.groups()
        count = next((place + 1 for place, code in enumerate(remaining) if words in code), 0)
        assert count, f"the context asks for a block with '{words}', and the page has no further one"
        taken = "".join(remaining[:count])
        del remaining[:count]
        return textwrap.indent(taken, indent)

    return _MARKER.sub(next_blocks, context) + "".join(remaining)


def first_line_missing(shown: str, output: str) -> str | None:
    """The lines of `shown` must be in `output`, in their order. `...` stands for any text."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    for wanted in filter(str.strip, shown.splitlines()):
        pattern = ".*".join(map(re.escape, " ".join(wanted.split()).split("...")))
        if pattern != ".*" and not any(re.fullmatch(pattern, line) for line in lines):
            return wanted
    return None
