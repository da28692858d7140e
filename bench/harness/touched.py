"""The bytes of a case's floor, where indices choose the rows of a table."""

import re

from .cases import Case
from .tensors import Tensors


def floor_bytes(case: Case, tensors: Tensors) -> float:
    """Of a table that is only taken from, or only set in place, each row that is named counts once."""
    program = case.spec.get("program", "")
    taken = re.findall(r"\btake\((\w+), (\w+)\)", program)
    written = re.findall(r"\b(\w+) = put\(\1, (\w+), \w+\)", program)
    rows = {
        table: len((tensors[index] % len(tensors[table])).unique())
        for mentions, calls in [(1, taken), (2, written)]
        for table, index in calls
        if {table, index} <= tensors.keys() and len(re.findall(rf"\b{table}\b", program)) == mentions
    }
    if not rows:
        return case.floor_bytes
    return float(sum(rows[name] * x[0].nbytes if name in rows else x.nbytes for name, x in tensors.items()))
