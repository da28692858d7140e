"""`hipkiln run`, against NumPy and on the files that NumPy writes."""

import json
from pathlib import Path

import numpy as np
import pytest

VALUES = np.arange(6).reshape(2, 3)


def copy(x="f32", shape=(2, 3), **y):
    return {"op": "copy", "tensors": {"x": {"dtype": x, "shape": shape}, "y": y}}


def run(hipkiln, spec, *more, status=0):
    arguments = more or ("--in", "x=x.npy", "--out", "y=y.npy")
    return hipkiln("run", hipkiln.spec(spec), *arguments, "--device", "reference", status=status)


@pytest.mark.parametrize("device", ["reference", "cpu", "sim:gfx90a"])
def test_a_strided_reduction_matches_numpy(hipkiln, device):
    x = np.random.default_rng(0).normal(size=(5, 7, 33)).astype(np.float32)
    np.save("x.npy", x)
    view = {"dtype": "f32", "shape": x.shape, "strides": [1, -5, 40], "offset": 31}
    spec = hipkiln.spec({"op": "reduce", "fn": "mean", "axes": [0, 2], "tensors": {"x": view}})
    hipkiln("run", "--in", "x=x.npy", spec, "--out", "y=y.npy", "--device", device)
    np.testing.assert_allclose(np.load("y.npy"), x.mean(axis=(0, 2), dtype=np.float64), atol=1e-6)


@pytest.mark.parametrize("device", ["cpu", "sim:gfx90a"])
@pytest.mark.parametrize(("shape", "axis"), [((4, 2, 250_000), 1), ((1000, 1000, 2), 2)])
def test_the_variance_of_a_million_values_far_from_zero(hipkiln, device, shape, axis):
    x = np.random.default_rng(0).normal(10_000, 1, shape).astype(np.float32)
    np.save("x.npy", x)
    spec = hipkiln.spec(
        {"op": "batch_norm", "axis": axis, "tensors": {"x": {"dtype": "f32", "shape": shape}}}
    )
    hipkiln("run", spec, "--in", "x=x.npy", "--out", "variance=variance.npy", "--device", device)
    wanted = np.moveaxis(x, axis, 0).var(axis=(1, 2), dtype=np.float64)
    np.testing.assert_allclose(np.load("variance.npy"), wanted, rtol=1e-3)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", "? i1 u1 <i2 >u2 >i4 u4 i8 u8 >u8 f2 >f2 f4 >f4 >f8 g c8 >c16".split())
def test_any_number_type_and_order_is_read(hipkiln, dtype, order):
    x = VALUES.astype(dtype, order=order)
    np.save("x.npy", x)
    run(hipkiln, copy())
    np.testing.assert_array_equal(np.load("y.npy"), x.real.astype(np.float32))


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions_are_read(hipkiln, version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, VALUES, version)
    run(hipkiln, copy())
    np.testing.assert_array_equal(np.load("y.npy"), VALUES)


@pytest.mark.parametrize(("dtype", "saved"), [("bf16", "f4"), ("f16", "f2"), ("bool", "?"), ("u16", "u2")])
@pytest.mark.parametrize("shape", [(), (4,), (0, 3), (2, 1, 2)])
def test_outputs_are_saved_in_their_dtype_and_shape(hipkiln, dtype, saved, shape):
    np.save("x.npy", np.ones(shape))
    run(hipkiln, copy(shape=shape, dtype=dtype))
    y = np.load("y.npy")
    assert (y.dtype, y.shape) == (np.dtype(saved), shape)
    assert (y == 1).all()


def test_a_bin_file_is_the_whole_buffer_and_may_preset_an_output(hipkiln):
    np.save("x.npy", VALUES)
    np.full(8, 10, np.float32).tofile("y.bin")
    spec = copy(strides=[4, 1], offset=1, beta=1)
    run(hipkiln, spec, "--in", "x=x.npy", "--in", "y=y.bin", "--out", "y=y.bin")
    assert np.fromfile("y.bin", np.float32).tolist() == [10, 10, 11, 12, 10, 13, 14, 15]


def test_without_files_it_prints_the_first_values(hipkiln):
    spec = copy(shape=[3])
    spec["tensors"]["x"]["data"] = [1.5, "-inf", 3]
    assert hipkiln("run", hipkiln.spec(spec)).stdout == "y: f32 [3] = 1.5 -inf 3\n"
    assert hipkiln.json("run", "spec.json")["outputs"][0]["first_values"] == [1.5, "-inf", 3]


def test_a_result_of_random_values_says_so(hipkiln):
    result = run(hipkiln, copy(), "--out", "y=y.npy", "--json")
    assert "no --in gives x" in result.stderr and "random" in result.stderr
    assert json.loads(result.stdout)["random_inputs"] == ["x"]
    first = np.load("y.npy")
    run(hipkiln, copy(), "--out", "y=y.npy", "--seed", 2)
    assert (np.load("y.npy") != first).all()
    np.save("x.npy", VALUES)
    assert run(hipkiln, copy()).stderr == ""


SUM_OF_TWO = {
    "op": "fused",
    "program": "y = x + b",
    "tensors": {"x": {"dtype": "f32", "shape": [2, 3]}, "b": {"dtype": "f32", "shape": [3]}, "y": {}},
}


@pytest.mark.parametrize(("spec", "forgotten"), [(SUM_OF_TWO, "b"), (copy(beta=1), "y")])
def test_a_forgotten_input_is_refused_unless_a_seed_asks_for_random_values(hipkiln, spec, forgotten):
    np.save("x.npy", VALUES)
    assert f"--in {forgotten}=FILE" in run(hipkiln, spec, status=2).stderr
    assert not Path("y.npy").exists()
    said = run(hipkiln, spec, "--in", "x=x.npy", "--out", "y=y.npy", "--seed", 1).stderr
    assert f"no --in gives {forgotten}," in said and Path("y.npy").exists()


def cut(length):
    np.save("x.npy", VALUES)
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:length])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: np.save("x.npy", VALUES.T), "[3, 2]"),
        (lambda: np.save("x.npy", VALUES * 1j), "imaginary"),
        (lambda: np.save("x.npy", VALUES.astype(str)), "not a number type"),
        (lambda: np.save("x.npy", np.zeros((2, 3), "f4,f4")), "records"),
        (lambda: Path("x.npy").write_text("0,1,2\n3,4,5\n"), "not a .npy file"),
        (lambda: Path("x.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\x7f"), "the limit is 10000"),
        (lambda: cut(20), "ends inside its header"),
        (lambda: cut(-1), "47 bytes of data"),
    ],
)
def test_a_bad_input_file_is_named_and_leaves_the_output_alone(hipkiln, make, cause):
    make()
    Path("y.npy").write_text("kept")
    error = run(hipkiln, copy(), status=2).stderr
    assert "x.npy" in error and cause in error
    assert Path("y.npy").read_text() == "kept"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--in", "x=missing.npy"], 3, "missing.npy"),
        (["--out", "y=no/folder/y.npy"], 3, "no/folder/y.npy"),
        (["--in", "z=x.npy"], 2, '"z"'),
        (["--out", "x=x.npy"], 2, '"x"'),
        (["--in", "x.npy"], 2, "NAME=FILE"),
        (["--out", "y=y.csv"], 2, ".npy or .bin"),
        (["--in", "x=short.bin"], 2, "4 bytes"),
    ],
)
def test_bad_file_arguments_are_named(hipkiln, arguments, status, cause):
    Path("short.bin").write_bytes(bytes(4))
    assert cause in run(hipkiln, copy(), *arguments, status=status).stderr


def test_it_takes_one_spec_only(hipkiln):
    spec = {**copy(shape=["N"]), "vary": {"N": [2, 3]}}
    assert "one spec" in run(hipkiln, spec, "--seed", 1, status=2).stderr
    assert "f32 [3]" in run(hipkiln, spec, "--only", 1).stdout


def test_an_updated_tensor_is_read_and_saved(hipkiln):
    np.save("x.npy", VALUES.astype(np.float32))
    tensors = {"x": {"dtype": "f32", "shape": VALUES.shape}, "y": {"dtype": "i32", "shape": [2]}}
    spec = {"op": "fused", "program": "x = flip(x) + 1; y = 3", "tensors": tensors}
    run(hipkiln, spec, "--in", "x=x.npy", "--out", "x=x.npy", "--out", "y=y.npy")
    assert np.load("x.npy").tolist() == [[6, 5, 4], [3, 2, 1]]
    assert np.load("y.npy").tolist() == [3, 3]
