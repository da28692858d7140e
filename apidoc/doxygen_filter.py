"""Prints a public header as Doxygen needs it, so that the headers can keep their plain comments."""

import re
import sys
from pathlib import Path


def with_doxygens_comments(text: str) -> str:
    # The comment that starts a file describes it.
    text = re.sub(r"\A(//.*\n)+", lambda found: "/// \\file\n" + re.sub("(?m)^//", "///", found[0]), text)
    text = re.sub(r"\A/\* ", r"/** \\file\n * ", text)
    # C's comments, after a member or before a declaration.
    text = re.sub(r"(?m)^( +\w.*)/\* ", r"\1/**< ", text)
    text = re.sub(r"(?m)^/\* ", "/** ", text)
    # One that is followed by an empty line heads the declarations below it.
    text = re.sub(r"(?m)^// clang-format on\n(?=\n#define)", "// Functions.\n", text)
    text = re.sub(r"(?m)^ *// ([A-Z][^.\n]+)\. ?(.*)\n\n", r"/** \\name \1\n * \2 */\n\n", text)
    # These would be read as HTML.
    return re.sub(r"(?<!#include )<(hipkiln/[\w.]+)>", r"\1", text)


def with_expandable_macros(text: str) -> str:
    # Doxygen keeps a macro's first definition, so each gets a name of its own.
    text = re.sub(
        r"(?s)#define (\w+)(?=\(name\)).*?#undef \1",
        lambda found: found[0].replace(found[1], f"{found[1]}_{found.start()}"),
        text,
    )
    # The parentheses keep a name from the C library's macros, and Doxygen from finding it.
    return text.replace("Expr(name)", "Expr name")


if __name__ == "__main__":
    sys.stdout.write(with_expandable_macros(with_doxygens_comments(Path(sys.argv[1]).read_text())))
