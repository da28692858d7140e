"""Each subcommand's reports, exit statuses and errors."""

import json
import re
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = "run test build covers emit explain bench tune random ops devices selfcheck cache serve".split()
SUM = {
    "name": "sum",
    "op": "reduce",
    "fn": "sum",
    "axes": [1],
    "tensors": {"x": {"dtype": "f32", "shape": [64, 256]}},
}
COPIES = {
    "op": "copy",
    "vary": {"N": [4096, 8192], "T": ["f16", "f32", "f64"]},
    "tensors": {"x": {"dtype": "T", "shape": ["N"]}, "y": {"dtype": "bf16"}},
}


def expecting(name, value):
    x = {"dtype": "i32", "shape": [2], "data": [1, 2]}
    return {"name": name, "op": "reduce", "fn": "sum", "tensors": {"x": x, "y": {"expect": value}}}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_is_in_the_manual(hipkiln, command):
    manual = (ROOT / "docs/cli.md").read_text() + (ROOT / "docs/cache.md").read_text()
    options = set(re.findall(r"--[a-z-]+", hipkiln(command, "--help").stdout))
    assert "--help" in options
    assert [option for option in options if option not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "Usage"),
        (["frobnicate"], 2, "frobnicate"),
        (["test"], 2, "name a spec file"),
        (["test", "missing.json"], 3, "missing.json"),
        (["test", "spec.json", "--device", "gpu"], 2, "gpu"),
        (["test", "spec.json", "--device", "cuda:99"], 3, "cuda"),
        (["test", "spec.json", "--filter", "absent"], 2, "no spec matches"),
        (["test", "spec.json", "--tuning", "block"], 2, "KEY=N"),
        (["test", "spec.json", "-j", "-3"], 2, "-3"),
        (["test", "--random", "1", "--ops", "redcue"], 2, "reduce"),
        (["emit", "spec.json", "--target", "mi300"], 2, "mi300"),
        (["build", "spec.json", "--target", "gfx90a", "--shard", "3/2"], 2, "3/2"),
        (["tune", "spec.json", "--device", "sim:gfx90a"], 2, "sim:gfx90a"),
        (["ops", "sofmax"], 2, "softmax"),
    ],
)
def test_errors_name_their_cause(hipkiln, arguments, status, cause):
    hipkiln.spec(SUM)
    assert cause in hipkiln(*arguments, status=status).stderr


@pytest.mark.parametrize("command", ["run", "test", "emit", "explain", "bench"])
@pytest.mark.parametrize(
    ("tuning", "cause"),
    [
        ("block=128,unrol=8", "unknown tuning 'unrol'; did you mean 'unroll'?"),
        ("unroll=3", "is 3, but must be a power of two, 1 to 16"),
        ("parts=-1", "is -1, but must be 1 to"),
        ("block=4294967424", "is 4294967424"),
        ("stream=2", "must be 0 or 1"),
        ("unroll=2,unroll=4", "'unroll' twice"),
    ],
)
def test_a_senseless_tuning_is_refused(hipkiln, command, tuning, cause):
    assert cause in hipkiln(command, hipkiln.spec(SUM), "--tuning", tuning, status=2).stderr


def test_a_tuning_of_another_device_is_named(hipkiln):
    emit = ("emit", hipkiln.spec(SUM), "--tuning", "unroll=2,stream=1", "--target")
    assert hipkiln(*emit, "cpu").stderr == "hipkiln: warning: the tuning 'unroll' changes nothing on cpu\n"
    assert hipkiln(*emit, "cpu,gfx90a").stderr == ""


@pytest.mark.parametrize("command", ["run", "test", "build", "emit", "explain", "bench"])
def test_a_bad_spec_is_named_with_its_file(hipkiln, command):
    error = hipkiln(command, hipkiln.spec({**SUM, "axis": 1}), status=2).stderr
    assert "spec.json" in error and "axes" in error
    Path("cut.json").write_text('{\n "op": ')
    assert re.search(r"cut\.json.*line 2", hipkiln(command, "cut.json", status=2).stderr)


def test_a_failure_prints_a_line_that_reproduces_it_alone(hipkiln):
    hipkiln.spec([expecting("right", 3), expecting("wrong", 4)], "it's a folder/$(below)/a b.json")
    lines = hipkiln("test", "it's a folder", "--device", "cpu", status=1).stdout.splitlines()
    assert "wrong: y[] is 3, but should be 4" in lines[0]
    assert lines[-1] == "1 passed, 1 failed"
    again = hipkiln.run(["sh", "-c", lines[1].removeprefix("  reproduce: ")], status=1)
    assert again.stdout.splitlines() == [*lines[:2], "0 passed, 1 failed"]


def test_a_folder_leaves_out_an_editors_files(hipkiln):
    Path("specs/.vscode").mkdir(parents=True)
    Path("specs/.vscode/settings.json").write_text("{}")
    Path("specs/hipkiln.schema.json").write_text(hipkiln("ops", "--schema").stdout)
    Path("specs/means.json").symlink_to(ROOT / "examples/channel-means.json")
    assert "1 passed, 0 failed" in hipkiln("test", "specs", "--device", "reference").stdout


def test_a_bad_spec_does_not_stop_the_others(hipkiln):
    spec = hipkiln.spec([{"op": "none"}, expecting("right", 3), expecting("wrong", 4)])
    report = hipkiln.json("test", spec, "--device", "reference", status=2)
    assert (report["passed"], report["failed"]) == (1, 2)
    assert hipkiln.last_line("test", spec, "--filter", "right") == "1 passed, 0 failed"


def test_build_compiles_each_kernel_once_and_shards_cover_it(hipkiln):
    build = ("build", hipkiln.spec(COPIES), "--no-general", "--target", "gfx90a,cpu")
    hipkiln.use_empty_cache()
    shards = [hipkiln.json(*build, "--shard", f"{index}/4", "-j", 2) for index in range(1, 5)]
    assert sum(shard["compiled"] for shard in shards) == sum(shard["kernels"] for shard in shards) == 6
    assert hipkiln.last_line(*build) == "6 kernels: 0 compiled, 6 cached, 0 failed"
    hipkiln.environment["HIPKILN_STRICT"] = "1"
    assert hipkiln.last_line("test", "spec.json", "--device", "cpu") == "6 passed, 0 failed"


def test_build_fails_without_a_compiler_or_a_cache_to_fill(hipkiln):
    build = ("build", hipkiln.spec(COPIES), "--no-general", "--only", 0, "--target")
    Path("file").touch()
    hipkiln.use_empty_cache("file/cache")
    assert "file/cache" in hipkiln(*build, "cpu", status=3).stderr
    hipkiln.environment["HIPKILN_HIPRTC"] = "/missing/libhiprtc.so"
    result = hipkiln(*build, "gfx90a", status=3)
    assert "/missing/libhiprtc.so" in result.stderr
    assert result.stdout == "1 kernels: 0 compiled, 0 cached, 1 failed\n"


def test_emit_prints_the_kernels_that_explain_names(hipkiln):
    spec = hipkiln.spec({**SUM, "name": "*/ #error"})
    (plan,) = hipkiln.json("explain", spec, "--target", "gfx90a")["plans"]
    source = hipkiln("emit", spec, "--target", "gfx90a").stdout
    assert plan["floor_bytes"] == (64 * 256 + 64) * 4
    assert plan["kernels"] and "__global__" in source and "*/ #error" not in source
    for kernel in plan["kernels"]:
        assert kernel["name"] in source
        assert kernel["vector_registers"] > 0 and kernel["spills"] == 0
    text = hipkiln("explain", spec, "--target", "gfx90a").stdout
    for word in ["strategy", "grid", "vector width", "workspace", "bytes moved", "registers", "spills"]:
        assert word in text
    assert plan["kernels"][0]["declined"]
    assert plan["kernels"][0]["loops"][0] == "for i0 < 64, i1 < 256"
    assert all(line in text for line in plan["kernels"][0]["loops"])
    for declined in plan["kernels"][0]["declined"]:
        assert re.search(rf"declined .*\b{declined['strategy']}\b.*: {re.escape(declined['reason'])}", text)


def test_bench_reports_the_floor_of_the_bytes_that_must_move(hipkiln):
    report = hipkiln.json(
        "bench", hipkiln.spec(SUM), "--device", "cpu", "--repeat", 1, "--tuning", "unroll=2"
    )
    (result,) = report["results"]
    assert (report["device"], result["name"]) == ("cpu", "sum")
    assert result["floor_us"] == pytest.approx((64 * 256 + 64) * 4 / report["streaming_gb_s"] / 1e3)
    assert result["time_us"] > 0 and result["tunings"]["unroll=2"]["time_us"] > 0


def test_later_calls_use_what_tune_chose(hipkiln):
    hipkiln.use_empty_cache()
    (result,) = hipkiln.json("tune", hipkiln.spec(SUM), "--device", "cpu", "--repeat", 3)["results"]
    explain = ("explain", "spec.json", "--target", "cpu")
    assert hipkiln.json(*explain) == hipkiln.json(*explain, "--tuning", result["tuning"])
    assert hipkiln.last_line("test", "spec.json", "--device", "cpu") == "1 passed, 0 failed"


@pytest.mark.parametrize("command", ["build", "emit", "explain"])
def test_a_dead_shared_tier_is_tried_once(hipkiln, command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        hipkiln.environment["HIPKILN_REMOTE_CACHE"] = f"redis://127.0.0.1:{unused.getsockname()[1]}"
        hipkiln.environment["HIPKILN_REMOTE_KEY"] = "key"
        hipkiln.use_empty_cache()
        errors = hipkiln(command, hipkiln.spec(COPIES), "--target", "gfx90a").stderr
    assert errors.count("going on without the shared cache") == 1


def test_random_specs_follow_from_the_seed_and_keep_to_their_sizes(hipkiln):
    draw = ("--ops", "permute", "--min-bytes", "2MB", "--max-bytes", "4MB", "--portable")
    hipkiln("random", 20, *draw, "-o", "random.json")
    specs = json.loads(Path("random.json").read_text())
    assert json.loads(hipkiln("random", 5, *draw).stdout) == specs[:5]
    assert json.loads(hipkiln("random", 5, *draw, "--seed", 2).stdout) != specs[:5]
    plans = hipkiln.json("explain", "random.json", "--target", "cpu")["plans"]
    assert len(plans) == 20 and all(4 << 20 <= plan["floor_bytes"] <= 8 << 20 for plan in plans)


def test_every_op_has_an_example_that_runs(hipkiln):
    ops = hipkiln.json("ops")
    examples = hipkiln.spec([op["example"] for op in ops])
    assert hipkiln.last_line("test", examples, "--device", "cpu") == f"{len(ops)} passed, 0 failed"
    assert "keepdims" in hipkiln("ops", "reduce").stdout
    assert "json-schema.org" in json.loads(hipkiln("ops", "--schema").stdout)["$schema"]


def test_devices_says_why_something_is_missing(hipkiln):
    hipkiln.environment["HIPKILN_HIPRTC"] = "/missing/libhiprtc.so"
    report = hipkiln.json("devices")
    found = {item["name"]: item for item in report["devices"] + report["tools"]}
    assert found["cpu"]["available"] and found["reference"]["available"]
    assert not found["hipRTC"]["available"] and "/missing/libhiprtc.so" in found["hipRTC"]["detail"]


def test_selfcheck_writes_one_report(hipkiln):
    hipkiln("selfcheck", "--device", "reference", "--random", 5, "-o", "report.json")
    report = json.loads(Path("report.json").read_text())
    assert report["passed"] and report["unfinished_step"] is None
    assert report["conformance"]["passed"] > 300 and report["random"]["passed"] == 5
    assert (
        "no spec matches" in hipkiln("selfcheck", "--device", "reference", "--filter", "?", status=2).stderr
    )
