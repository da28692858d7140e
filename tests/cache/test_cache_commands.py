"""`hipkiln cache` and `hipkiln serve`, and a cache's way from a recording to a machine with no compiler."""

import io
import json
import os
import signal
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(os.environ["HIPKILN_PROGRAM"]).resolve()
KERNELS = 3
BUILD = ("build", "copies.json", "--no-general")
COPIES = {
    "op": "copy",
    "vary": {"T": ["f64", "i32", "i16"]},
    "tensors": {"x": {"dtype": "f32", "shape": [64]}, "y": {"dtype": "T"}},
}


def environment(cache, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HIPKILN_")}
    own = {"CACHE_DIR": cache, "SERVICE": "off", **settings}
    return inherited | {f"HIPKILN_{name}": str(value) for name, value in own.items()}


def hipkiln(*arguments, cache="cache", status=0, **settings):
    command = [PROGRAM, *map(str, arguments)]
    result = subprocess.run(command, env=environment(cache, **settings), capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def report(*arguments, **keywords):
    return json.loads(hipkiln(*arguments, "--json", **keywords).stdout)


def entries(cache="cache"):
    return {path.relative_to(cache): path.read_bytes() for path in Path(cache).glob("v1/*/*.hk")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("copies.json").write_text(json.dumps(COPIES))


@pytest.fixture
def built(folder):
    assert report(*BUILD, "--target", "cpu")["compiled"] == KERNELS
    return entries()


def test_stats_and_list_describe_the_folder(built):
    stats = report("cache", "stats", CACHE_LIMIT="1 MB")
    assert (stats["entries"], stats["limit_bytes"]) == (KERNELS, 1 << 20)
    assert stats["bytes"] == sum(map(len, built.values()))
    assert list(stats["targets"].values()) == [KERNELS]
    assert {Path(row["path"]) for row in report("cache", "list")} == {Path.cwd() / "cache" / p for p in built}
    assert len(hipkiln("cache", "list").stdout.splitlines()) == KERNELS
    assert report("cache", "stats", cache="unused")["entries"] == 0


def test_verify_finds_damage_and_repairs_it_on_request(built):
    assert report("cache", "verify")["good"] == KERNELS
    victim = Path("cache") / min(built)
    victim.write_bytes(built[min(built)][:-1])
    assert victim.name in hipkiln("cache", "verify", status=3).stdout
    assert victim.exists()
    assert report("cache", "export", "sound.tar") == {"exported": KERNELS - 1, "damaged": 1}
    hipkiln("cache", "verify", "--repair")
    assert report(*BUILD, "--target", "cpu")["compiled"] == 1
    assert entries() == built


def test_prune_takes_the_oldest_and_clear_the_rest_but_no_other_file(built):
    notes = Path("cache/v1/notes.txt")
    notes.write_text("mine")
    os.utime(Path("cache") / min(built), (0, 0))
    assert report("cache", "prune")["removed"] == 0
    hipkiln("cache", "prune", "--limit", sum(map(len, built.values())) - 1)
    assert set(built) - set(entries()) == {min(built)}
    assert report("cache", "clear")["removed"] == KERNELS - 1
    assert not entries()
    assert notes.read_text() == "mine"


def test_a_build_that_outgrows_the_limit_fails_for_the_kernels_that_were_evicted(built):
    limit = sum(map(len, built.values())) - 1
    counts = report(*BUILD, "--target", "cpu", cache="small", CACHE_LIMIT=limit, status=3)
    assert counts["compiled"] == len(entries("small")) == KERNELS - counts["failed"]
    assert "HIPKILN_CACHE_LIMIT" in counts["failures"][0]["message"]


GZIP, XZ, ZSTD, BZIP2, ZIP, TAR = b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"PK", b"v1/"
FORMATS = {
    **{"k.tar": TAR, "k.tar.gz": GZIP, "k.tgz": GZIP, "-my $kernels": GZIP, "k.zip": ZIP, "K.ZIP": ZIP},
    **{"k.tar.xz": XZ, "k.txz": XZ, "k.tar.zst": ZSTD, "k-1.2.TZST": ZSTD},
    **{"k.tar.bz2": BZIP2, "k.tbz2": BZIP2},
}


@pytest.mark.parametrize("name", ["k.tar.lz4", "k.7z", "k.tlz", "k.zip.zst", "k.json", "k.tar.gz.part"])
def test_a_name_of_another_format_is_refused(name):
    error = hipkiln("cache", "export", name, status=2).stderr
    assert name in error and ".tar.zst" in error
    assert not Path(name).exists()


@pytest.mark.parametrize("name", FORMATS)
def test_a_bundle_is_a_standard_archive_that_merges(built, name):
    hipkiln("cache", "export", f"./{name}")
    assert Path(name).read_bytes().startswith(FORMATS[name])
    if FORMATS[name] == ZIP:
        assert set(map(Path, zipfile.ZipFile(name).namelist())) == set(built)
    elif FORMATS[name] != ZSTD:
        assert set(map(Path, tarfile.open(name).getnames())) == set(built)
    counts = report("cache", "import", f"./{name}", f"./{name}", cache="other")
    assert (counts["imported"], counts["present"]) == (KERNELS, KERNELS)
    assert entries("other") == built


def test_bundles_that_together_outgrow_the_limit_are_refused(built):
    names = [f"{path.stem}.tar" for path in built]
    for name, path in zip(names, built, strict=True):
        with tarfile.open(name, "w") as archive:
            archive.add("cache" / path, path)
    size = sum(map(len, built.values()))
    refusal = hipkiln("cache", "import", *names, cache="small", CACHE_LIMIT=size - 1, status=3)
    assert "HIPKILN_CACHE_LIMIT" in refusal.stderr
    hipkiln("cache", "import", *names, *names, cache="roomy", CACHE_LIMIT=size * 3 // 2)
    assert entries("roomy") == built


@pytest.mark.parametrize("action", ["export", "import"])
def test_a_pipe_is_no_bundle(built, action):
    os.mkfifo("pipe")
    for name in "pipe", "-", "/dev/stdout":
        assert "regular file" in hipkiln("cache", action, name, status=3).stderr


def test_an_export_replaces_a_bundle_whole_and_keeps_its_mode(built):
    bundle = Path("k.tar")
    bundle.write_text("kept")
    bundle.chmod(0o600)
    limited = ["bash", "-c", 'ulimit -f 1; "$0" cache export k.tar', PROGRAM]
    result = subprocess.run(limited, env=environment("cache"), capture_output=True, text=True)
    assert result.returncode == 3 and "File too large" in result.stderr
    assert bundle.read_text() == "kept"
    assert sorted(os.listdir()) == ["cache", "copies.json", "k.tar"]
    hipkiln("cache", "export", bundle)
    assert tarfile.is_tarfile(bundle) and bundle.stat().st_mode & 0o777 == 0o600


def test_a_size_is_written_alike_in_an_option_and_a_variable(built):
    hipkiln("cache", "prune", "--limit", "1.5G", CACHE_LIMIT="1.5G")
    assert entries() == built
    assert "1.5X" in hipkiln("cache", "prune", "--limit", "1.5X", status=2).stderr


def test_an_archive_of_the_folder_is_a_bundle(built):
    with tarfile.open("by-hand.tar.gz", "w:gz") as archive:
        archive.add("cache")
    hipkiln("cache", "import", "by-hand.tar.gz", cache="other")
    assert entries("other") == built


def test_a_member_cannot_write_outside_the_cache(built):
    path, data = min(built.items())
    Path("outside").mkdir()
    with tarfile.open("odd.tar", "w") as archive:
        link = tarfile.TarInfo("v1")
        link.type, link.linkname = tarfile.SYMTYPE, str(Path.cwd() / "outside")
        archive.addfile(link)
        for name in ["../outside/file", "v1/file", f"../outside/{path}", f"{Path.cwd()}/outside/{path}"]:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    assert report("cache", "import", "odd.tar", cache="other")["ignored"] == 3
    assert not list(Path("outside").iterdir())
    assert entries("other") == {path: data}


def test_a_bad_bundle_is_named_and_spoils_nothing(built):
    hipkiln("cache", "export", "whole.tar.gz")
    hipkiln("cache", "export", "whole.tar")
    whole = Path("whole.tar.gz").read_bytes()
    Path("cut.tar.gz").write_bytes(whole[: len(whole) // 2])
    Path("flipped.tar").write_bytes(Path("whole.tar").read_bytes().replace(b"ELF", b"elf", 1))
    Path("empty.tar").touch()
    with tarfile.open("unrelated.tar", "w") as archive:
        archive.add("copies.json")
    for name in ["cut.tar.gz", "flipped.tar", "empty.tar", "unrelated.tar", "copies.json", "missing.tar"]:
        assert name in hipkiln("cache", "import", name, cache="other", status=3).stderr
    assert entries("other").items() <= built.items()
    assert "HIPKILN_CACHE_LIMIT" in hipkiln("cache", "import", "whole.tar", CACHE_LIMIT=999, status=3).stderr
    assert entries() == built
    assert "No such file" in hipkiln("cache", "export", "missing/k.tar", status=3).stderr


def test_a_kernel_built_for_gfx90a_is_exported_for_it_and_serves_its_features(built):
    device = "gfx90a:sramecc+:xnack-"
    hipkiln(*BUILD, "--target", "gfx90a")
    assert report("cache", "export", "amd.tar", "--target", device)["exported"] == KERNELS
    hipkiln("cache", "import", "amd.tar", cache="node")
    assert report(*BUILD, "--target", device, cache="node", STRICT=1)["cached"] == KERNELS
    typed = "GFX90A:xnack-:sramecc+, gfx90a:sramecc+:xnack- "
    assert report(*BUILD, "--target", typed, cache="node", STRICT=1)["cached"] == KERNELS


def test_a_machine_with_no_compiler_runs_every_recorded_op():
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    np.save("x.npy", x)
    tensors = {"x": {"dtype": "f32", "shape": [4, 6]}}
    ops = {
        "transpose": ({"op": "permute", "perm": [1, 0]}, x.T),
        "sum": ({"op": "reduce", "fn": "sum", "axes": [1]}, x.sum(1)),
        "unrecorded": ({"op": "reduce", "fn": "max", "axes": [0]}, x.max(0)),
    }
    for name, (spec, _) in ops.items():
        Path(f"{name}.json").write_text(json.dumps({"name": name, **spec, "tensors": tensors}))

    def run(name, **settings):
        files = ["--in", "x=x.npy", "--out", "y=y.npy"]
        return hipkiln("run", f"{name}.json", "--device", "cpu", *files, **settings)

    for name in ["transpose", "sum", "sum"]:
        run(name, cache="laptop", RECORD="used.json")
    assert len(json.loads(Path("used.json").read_text())) == 2
    for shard in range(2):
        hipkiln("build", "used.json", "--target", "cpu", "--shard", f"{shard}/2", cache=f"job{shard}")
        hipkiln("cache", "export", f"{shard}.tar.gz", cache=f"job{shard}")
    hipkiln("cache", "import", "0.tar.gz", "1.tar.gz", cache="shipped")

    node = {"cache": "node", "CACHE_PATH": "shipped", "WORKER_DIR": "no-workers"}
    for name in ["transpose", "sum"]:
        assert run(name, **node).stderr == ""
        np.testing.assert_array_equal(np.load("y.npy"), ops[name][1])
    assert "Clang is missing" in run("unrecorded", **node, status=3).stderr
    refusal = run("unrecorded", cache="node", CACHE_PATH="shipped", STRICT=1, status=3).stderr
    assert "strict" in refusal
    assert "unrecorded" in refusal
    assert not entries("node")


@pytest.mark.parametrize("ending", ["--stop", "SIGTERM"])
def test_the_service_compiles_for_other_commands_until_it_is_stopped(ending):
    with tempfile.TemporaryDirectory(dir="/tmp") as short_path:
        socket = Path(short_path, "service.sock")
        command = [PROGRAM, "serve", "-j", "1"]
        with subprocess.Popen(
            command, env=environment("unused", SERVICE=socket), stdout=subprocess.PIPE
        ) as service:
            try:
                assert bytes(socket) in service.stdout.readline()
                assert "already" in hipkiln("serve", SERVICE=socket, status=3).stderr
                assert "3 passed" in hipkiln("test", "copies.json", "--device", "cpu", SERVICE=socket).stdout
                status = report("serve", "--status", "--socket", socket)
                assert (status["pid"], status["compiled"], status["workers_started"]) == (
                    service.pid,
                    KERNELS,
                    1,
                )
                if ending == "--stop":
                    hipkiln("serve", "--stop", SERVICE=socket)
                else:
                    service.send_signal(signal.SIGTERM)
                assert service.wait(60) == 0
            finally:
                service.kill()
        assert not socket.exists()
        assert "no service" in hipkiln("serve", "--status", SERVICE=socket, status=3).stderr


@pytest.fixture
def home(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as short_path:
        monkeypatch.setenv("HOME", short_path)
        monkeypatch.setenv("XDG_RUNTIME_DIR", f"{short_path}/run")
        monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
        yield Path(short_path)


@pytest.mark.parametrize("runtime_mode", [0o700, 0o777, None])
def test_the_default_socket_is_in_a_folder_of_the_users_own(home, runtime_mode):
    if runtime_mode != 0o700 and Path(f"/run/user/{os.geteuid()}").exists():
        pytest.skip("the socket would be that of this login's own service")
    if runtime_mode:
        (home / "run").mkdir()
        (home / "run").chmod(runtime_mode)
    folder = home / ("run/hipkiln" if runtime_mode == 0o700 else ".cache/hipkiln")
    settings = environment("unused", SERVICE="on")
    with subprocess.Popen([PROGRAM, "serve"], env=settings, stdout=subprocess.PIPE) as service:
        try:
            assert bytes(folder) in service.stdout.readline()
            assert report("serve", "--status", SERVICE="on")["pid"] == service.pid
            assert folder.stat().st_mode & 0o777 == 0o700
        finally:
            service.kill()


def test_the_default_cache_folder_is_private_or_not_used(home):
    folder = home / ".cache/hipkiln"
    test = ("test", "copies.json", "--only", 0, "--device", "cpu")
    assert hipkiln(*test, cache="").stderr == ""
    assert len(entries(folder)) == 1 and folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert f"every user may write to {folder}" in hipkiln(*test, cache="").stderr
    assert "in no cache" in hipkiln(*test, cache="", STRICT=1, status=3).stderr
    assert "HIPKILN_CACHE_DIR" in hipkiln("cache", "stats", cache="", status=3).stderr
    hipkiln(*test, cache=folder, STRICT=1)
