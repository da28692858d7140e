# Installs the Python package with pip from a git URL, and runs tests/python and the example network against it.
source "$(dirname "$0")/common.sh"

"$PYTHON" -c 'import mypy.api, pip, torch' || skip "it needs a Python with what .ci/requirements.txt lists"

# A repository of the files as they are now, committed or not.
git init -q repository
git=(git --git-dir=repository/.git --work-tree="$SOURCE" -c user.name=test -c user.email=test)
"${git[@]}" add --all
"${git[@]}" commit -q --no-gpg-sign --no-verify -m test

# From a folder at the top of pip's clone, the relative paths are the build's, so a ccache has the library.
TMPDIR=$work CCACHE_BASEDIR=$work "$PYTHON" -m pip install -q --no-compile --target site \
  --config-settings=build-dir=build "git+file://$work/repository"
export PYTHONPATH=$work/site PYTHONDONTWRITEBYTECODE=1

prefix=$(site/bin/hipkiln --prefix)
exported=$(nm -D --defined-only --just-symbols "$prefix/_core.abi3.so")
[[ $exported == PyInit__core ]] || fail "the module exports $exported"
PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs hipkiln |
  xargs "$CC" "$SOURCE/examples/plain_c.c" -o plain_c
expect ": 11 22 33" ./plain_c

expect "1 passed" site/bin/hipkiln test "$SOURCE/examples/channel-means.json"
"$PYTHON" -m pytest -q -p no:cacheprovider "$SOURCE/tests/python"
"$PYTHON" "$SOURCE/examples/train.py"
