#!/usr/bin/env bash
# Builds the portable wheel and the C++ archive, on any x86-64 Linux that has micromamba.
#
#   packaging/build.sh [FOLDER]    # dist, unless given
set -euo pipefail
dist=$(realpath -m "${1:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."

export HIPKILN_PORTABLE_TOOLS=${HIPKILN_PORTABLE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/hipkiln-portable}
tools=$HIPKILN_PORTABLE_TOOLS
if ! cmp -s packaging/environment.yml "$tools/environment.yml"; then
  command -v micromamba >/dev/null || { echo "$0 needs micromamba, to fetch its compilers" >&2 && exit 1; }
  micromamba create -q -y -p "$tools/build" -f packaging/environment.yml
  micromamba create -q -y -p "$tools/libstdcxx" -c conda-forge --no-deps libstdcxx-ng=8
  cp packaging/environment.yml "$tools"
fi
export PATH=$tools/build/bin:$PATH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python -m pip wheel -v --no-deps --no-build-isolation --check-build-dependencies --wheel-dir "$work" \
  -C build-dir=build-portable -C cmake.args=--toolchain="$PWD/packaging/manylinux.cmake" .
# With its libraries inside it, the package's folder is a whole prefix, and so the archive too.
auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --lib-sdir /lib/bundled --wheel-dir "$work/repaired" \
  "$work"/*.whl
python packaging/finish.py "$work"/repaired/*.whl "$dist"
