"""What the library's table says of an op."""

import functools
import json
from typing import Any, NamedTuple

from .._core import _describe_op


class Op(NamedTuple):
    positional: tuple[str, ...]
    inputs: frozenset[str]
    attributes: dict[str, str]  # With their types.
    defaults: dict[str, Any]
    outputs: dict[str, bool]  # In order, and true for those that exist unless they are dropped.


@functools.cache
def op_named(name: str) -> Op:
    op = json.loads(_describe_op(name))
    inputs, attributes = op["inputs"], op["attributes"]
    # As in extension/signature.cpp.
    by_need = sorted(
        inputs + attributes, key=lambda p: not p.get("required", p.get("presence") == "required")
    )
    return Op(
        positional=tuple(parameter["name"] for parameter in by_need),
        inputs=frozenset(tensor["name"] for tensor in inputs),
        attributes={attribute["name"]: attribute["type"] for attribute in attributes},
        defaults={attribute["name"]: attribute.get("default") for attribute in attributes},
        outputs={tensor["name"]: tensor["presence"] == "default" for tensor in op["outputs"]},
    )
