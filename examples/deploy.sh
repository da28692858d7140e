#!/usr/bin/env bash
# Records the specs that a program uses, prebuilds their kernels, and runs it again without compiling.
#
#   examples/deploy.sh TARGET PROGRAM [ARGUMENTS...]
#
# TARGET is that of this machine's device, from `hipkiln devices`: gfx90a, sm_90 or cpu.
set -euo pipefail
target=${1:?the target is missing}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo "== Record, wherever the program runs"
HIPKILN_RECORD=$work/specs.json "$@"

echo "== Prebuild, on a machine with the compiler; it needs no GPU"
HIPKILN_CACHE_DIR=$work/built hipkiln build "$work/specs.json" --target "$target"
HIPKILN_CACHE_DIR=$work/built hipkiln cache export "$work/kernels.tar"

echo "== Deploy: in strict mode, nothing is compiled"
HIPKILN_CACHE_DIR=$work/shipped hipkiln cache import "$work/kernels.tar"
HIPKILN_CACHE_DIR=$work/shipped HIPKILN_STRICT=1 "$@"
