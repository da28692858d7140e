"""The manual's op reference and the JSON Schema agree with the op table."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]


def test_the_reference_has_each_op_with_its_attributes_and_tensors(hipkiln):
    rows = re.findall(
        r"^\| `(\w+)` \|(.*?)\|(.*?)\|(.*?)\|", (ROOT / "docs/ops.md").read_text(), re.MULTILINE
    )
    cells = {name: dict(zip(["attributes", "inputs", "outputs"], row, strict=True)) for name, *row in rows}
    for op in hipkiln.json("ops"):
        for column, cell in cells[op["name"]].items():
            assert {entry["name"] for entry in op[column]} <= set(re.findall(r"\w+", cell)), op["name"]


@pytest.fixture
def schema(hipkiln):
    schema = json.loads(hipkiln("ops", "--schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schema_accepts_valid_specs(hipkiln, schema):
    schema.validate([op["example"] for op in hipkiln.json("ops")])
    schema.validate(json.loads(hipkiln("random", 100).stdout))


@pytest.mark.parametrize(
    "change",
    [
        {"op": "redcue"},
        {"fn": "median"},
        {"axis": 1},
        {"axes": [0.5]},
        {"tensors": {}},
        {"tensors": {"x": {"dtype": "f31", "shape": [2]}}},
        {"tensors": {"x": {"dtype": "f32", "shape": [2]}, "z": {}}},
    ],
)
def test_the_schema_refuses_what_the_parser_does(hipkiln, schema, change):
    spec = {"op": "reduce", "fn": "sum", "tensors": {"x": {"dtype": "f32", "shape": [2]}}}
    assert schema.is_valid(spec) and not schema.is_valid(spec | change)
    hipkiln("run", hipkiln.spec(spec | change), status=2)
