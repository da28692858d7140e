"""The API reference builds, and holds the public names with their text."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from installation import Installation
from pages import ROOT

HEADERS = sorted(header for header in ROOT.glob("*/include/hipkiln/*") if header.name != "export.h")

# Prints the docstring of each public function and class, by its module and name.
DOCSTRINGS = """
import inspect, json, hipkiln, hipkiln.backend
def public(owner):
    for name, value in vars(owner).items():
        is_ours = str(getattr(value, "__module__", "")).startswith("hipkiln") and callable(value)
        is_listed = name in getattr(owner, "__all__", [name])
        if name[0] != "_" and is_listed and (is_ours or isinstance(value, property)):
            yield name, value.__doc__
            if inspect.isclass(value):
                yield from ((f"{name}.{member}", text) for member, text in public(value))
modules = hipkiln, hipkiln.expr, hipkiln.backend
print(json.dumps({module.__name__: dict(public(module)) for module in modules}))
"""


def python(installation: Installation, *arguments: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(installation.site)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def letters(text: str) -> str:
    """What is left of a text however it is marked up."""
    return re.sub(r"[\W_]", "", text)


def letters_shown(*pages: Path) -> str:
    return letters(html.unescape(re.sub(r"<[^>]*>", "", "".join(page.read_text() for page in pages))))


@pytest.fixture(scope="module")
def reference(tmp_path_factory: pytest.TempPathFactory, installation: Installation) -> Path:
    pytest.importorskip("pdoc")
    if not shutil.which("doxygen"):
        pytest.skip("it needs Doxygen")
    folder = tmp_path_factory.mktemp("reference")
    python(installation, ROOT / "apidoc/build.py", folder)
    return folder


@pytest.fixture(scope="module")
def cpp_text(reference: Path) -> str:
    return letters_shown(*(page for page in reference.glob("cpp/*.html") if "_source" not in page.name))


def test_the_front_page_leads_to_each_part(reference: Path) -> None:
    links = re.findall(r'href="(.*?)"', (reference / "index.html").read_text())
    assert links and all((reference / link).exists() for link in links)


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_a_headers_names_and_comments_are_there(cpp_text: str, header: Path) -> None:
    text = re.sub(r"(?s) private:.*?\n};|#ifndef DLPACK.*?\n", "", header.read_text())
    names = re.findall(r"(?:class HIPKILN_API|^struct|^HIPKILN_API [^(]*) (\w+) ?[({]", text, re.MULTILINE)
    comments = re.findall(r"(?:\A//|///<?|/\*|^ \*) (.*)", text, re.MULTILINE)
    assert names or comments
    assert [words for words in names + comments if letters(words) not in cpp_text] == []


def test_functions_from_macros_have_their_own_parameters(cpp_text: str) -> None:
    for declaration in ("erfinv(const Term& x)", "atan2(const Term& a, const Term& b)"):
        assert letters(declaration) in cpp_text
    assert letters("logsumexp(const Term& x, const Argument& axes = none, bool keepdims = true)") in cpp_text


def test_every_public_python_name_is_there_with_a_docstring(
    reference: Path, installation: Installation
) -> None:
    modules = json.loads(python(installation, "-c", DOCSTRINGS))
    assert "batch_norm" in modules["hipkiln"] and "Value.shape" in modules["hipkiln.expr"]
    for module, docstrings in modules.items():
        assert [name for name, text in docstrings.items() if not text] == []
        page = reference / "python" / f"{module.replace('.', '/')}.html"
        source, shown = page.read_text(), letters_shown(page)
        for name, text in docstrings.items():
            # The docstring of a compiled function starts with its signature.
            assert f'id="{name}"' in source and letters(text.strip().splitlines()[-1]) in shown, name
