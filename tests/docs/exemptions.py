"""Where the manual isn't run as it is written, and why. Regular expressions find the places."""

# Shell commands that are only parsed, with their options and the checkout's files that they name.
NOT_RUN = {
    r"^cmake/setup\.sh": "it installs the system's packages; .ci/run starts with it",
    r"^tests/run\.sh": "it runs this test",
    r"^pip install \.": "it compiles the library; the test `wheel` does so",
    r"^cmake --preset": "a build with sanitizers takes longer than all the tests",
    r"^export HIPKILN_REMOTE_CACHE=": "it names another machine; the test `compiler` starts a server",
    r"^(python3 )?bench/(?!draw)\w+\.py": "a benchmark takes minutes, and most need a GPU",
    r"^hipkiln bench bench/workloads/hptt57": "a benchmark of 57 large cases takes minutes",
    r"^apidoc/build\.py": "test_reference.py runs it, with another folder",
    r"--target cache_lookup": "the benchmark writes 100,000 files",
    r"^python tests/python/test_backend_opinfo": "it takes every op; the test `wheel` runs a sample",
}

# Shell commands that run with a replacement.
STAND_INS = {
    # One case in place of a long run.
    r"^hipkiln test (tests/specs/cases|--random)[^#\n]*": r"\g<0> --only 0 ",
    r"^hipkiln bench bench/workloads/[^#\n]*": r"\g<0> --only 0 --repeat 1 ",
    r"^hipkiln selfcheck": r"\g<0> --no-large --filter mish",
    # The test writes only into its own folder.
    r"/opt/": "$PWD/opt/",
    # The program that is deployed runs on the CPU here.
    r"(used\.json --target gfx90a),gfx1030": r"\1,cpu",
    # A person takes a moment to type the next command.
    r"^hipkiln serve .*&": r"\g<0> until hipkiln serve --status; do sleep 0.1; done",
}

# For each page, the blocks of `text` that none of its examples prints, such as diagrams.
UNCHECKED_TEXTS = {
    "install": {"NVRTC +missing": "it needs a machine without NVRTC"},
}
