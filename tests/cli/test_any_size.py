"""From one recorded size to a machine that compiles nothing, and meets others."""

import json
from pathlib import Path

import pytest


def softmax(shape, dtype="f32", **keys):
    return {"op": "softmax", "tensors": {"x": {"dtype": dtype, "shape": shape}}, **keys}


OTHER_SIZES = [softmax(shape) for shape in ([7, 1001], [1, 5], [3, 1], [300, 24], [2, 300_000])]


@pytest.fixture
def node(hipkiln):
    """It has the kernels of one recorded softmax as a layer."""
    hipkiln.use_empty_cache("built")
    counts = hipkiln.json("build", hipkiln.spec(softmax([8, 1024])), "--target", "cpu")
    assert counts["kernels"] == counts["general"] + 1
    hipkiln.use_empty_cache("own cache")
    hipkiln.environment |= {"HIPKILN_CACHE_PATH": "built", "HIPKILN_STRICT": "1"}
    return hipkiln


@pytest.mark.parametrize("setting", [{}, {"HIPKILN_STRICT": "0", "HIPKILN_WORKER_DIR": "none"}])
def test_other_sizes_get_general_kernels_and_are_kept_for_the_next_build(node, setting):
    usual = dict(node.environment)
    node.environment |= setting
    result = node("test", node.spec(OTHER_SIZES), "--device", "cpu")
    assert result.stdout == "5 passed, 0 failed\n"
    assert result.stderr.count("warning") == 1
    assert "own cache/missed-specs.json" in result.stderr

    node.environment = usual | {"HIPKILN_STRICT": "0"}
    node("build", "own cache/missed-specs.json", "--target", "cpu")
    node.environment = usual
    assert node("test", "spec.json", "--device", "cpu").stderr == ""


def test_sizes_that_lack_the_same_kernel_are_kept_once(node):
    node("test", node.spec([softmax([rows, 1001]) for rows in range(2, 30)]), "--device", "cpu")
    assert len(json.loads(Path("own cache/missed-specs.json").read_text())) == 1


def failure(node, spec):
    return node("run", node.spec(spec), "--device", "cpu", status=3).stderr


def test_a_miss_names_the_dtype_that_differs_and_a_command_that_mends_it(node):
    message = failure(node, softmax([7, 100], "bf16"))
    assert "they take f32 where this spec has bf16" in message
    node.sh(f"export HIPKILN_STRICT=0; {message.splitlines()[-1]}")
    node("run", "spec.json", "--device", "cpu")


def test_a_miss_names_another_op_or_program(node):
    assert "No kernel here is for the op log_softmax" in failure(
        node, softmax([8, 9]) | {"op": "log_softmax"}
    )
    assert "batch invariant" in failure(node, softmax([7, 1001], batch_invariant=True))


def test_a_miss_names_the_target_or_level_that_was_built_for(hipkiln):
    def miss_after(target, **settings):
        hipkiln.use_empty_cache(target)
        hipkiln.environment |= {"HIPKILN_STRICT": "0"}
        hipkiln("build", hipkiln.spec(softmax([8, 1024])), "--target", target, "--no-general")
        hipkiln.environment |= {"HIPKILN_STRICT": "1", **settings}
        return failure(hipkiln, softmax([8, 1024]))

    assert "differ in target: they are for gfx90a" in miss_after("gfx90a")
    if "sse4_2" in Path("/proc/cpuinfo").read_text():
        message = miss_after("cpu", HIPKILN_CPU_LEVEL="x86-64")
        assert "differ in CPU level" in message
        assert "HIPKILN_CPU_LEVEL=x86-64 hipkiln build" in message


def test_covers_tells_tuned_from_general_and_missing(node):
    node.use_empty_cache("built")
    node("cache", "export", "kernels.tar")
    node.use_empty_cache("empty")
    del node.environment["HIPKILN_CACHE_PATH"]
    check = ("covers", "spec.json", "--bundle", "kernels.tar", "--target", "cpu")
    node.spec([softmax([8, 1024]), softmax([7, 1001])])
    assert node(*check).stdout == "1 tuned, 1 general, 0 missing\n"
    assert "x [7, 1001]" in node(*check, "--tuned", status=1).stdout
    assert (
        node.last_line("covers", "spec.json", "--target", "cpu", status=1) == "0 tuned, 0 general, 2 missing"
    )
    node.spec(softmax([8, 1024], "f16"))
    assert node.json(*check, status=1)["gaps"][0]["cover"] == "missing"


def test_a_range_is_built_without_listing_it(hipkiln):
    hipkiln.use_empty_cache()
    varied = softmax(["B", "T", 64], vary={"B": {"min": 1, "max": 64}, "T": {"min": 1, "max": 8192}})
    assert hipkiln.json("build", hipkiln.spec(varied), "--target", "cpu", "--no-general")["kernels"] < 20
    recording = hipkiln.spec(softmax([8, 128, 64]), "recording.json")
    check = ("covers", recording, "--target", "cpu", "--tuned", "--range")
    assert hipkiln.last_line(*check, "8=1..64,128=1..8192") == "1 tuned, 0 general, 0 missing"
    assert hipkiln.last_line(*check, "64=1..100", status=1) == "0 tuned, 0 general, 1 missing"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("8=1-64", "8=1..64"), ("8=0..4", "from 1 up"), ("8=9..4", "before"), ("5=1..9", "none of the specs")],
)
def test_a_bad_range_is_named(hipkiln, text, cause):
    spec = hipkiln.spec(softmax([8, 1024]))
    assert cause in hipkiln("build", spec, "--target", "cpu", "--range", text, status=2).stderr


def test_a_range_reaches_a_flattened_batch_and_names_the_specs_that_it_leaves(hipkiln):
    hipkiln.use_empty_cache()
    recording = hipkiln.spec([softmax([8, 128]), softmax([8 * 127, 100]), softmax([5, 3], name="fixed")])
    hipkiln("build", recording, "--target", "cpu", "--no-general")
    result = hipkiln("covers", recording, "--target", "cpu", "--range", "8=1..4096", status=1)
    assert "missing: spec.json: #2 softmax" in result.stdout
    assert "1 of the 3 specs, which keep their sizes: fixed" in result.stderr


def test_no_general_kernel_stands_in_for_a_tuning_or_for_batch_invariance(node):
    spec = node.spec(softmax([7, 1001]))
    assert "strict" in node("run", spec, "--device", "cpu", "--tuning", "cursors=2", status=3).stderr
    node.environment["HIPKILN_BATCH_INVARIANT"] = "1"
    assert node.last_line("covers", spec, "--target", "cpu", status=1) == "0 tuned, 0 general, 1 missing"


def test_no_message_points_to_a_file_that_could_not_be_written(node):
    Path("file").touch()
    node.use_empty_cache("file/cache")
    assert "hipkiln build SPEC.json" in failure(node, softmax([7, 100], "bf16"))
