#!/usr/bin/env bash
# Runs `hipkiln test --device cpu` on an emulated processor. On Debian 12, it needs qemu-user, and for Arm
# g++-aarch64-linux-gnu.
#
#   .ci/other_cpus.sh x86-64 MODEL PROGRAM ARGUMENTS...    # MODEL is QEMU's, such as Haswell. Use QEMU 10
#   .ci/other_cpus.sh aarch64 MODEL FOLDER ARGUMENTS...    # cross-builds first, with FOLDER for Arm's libraries
#
# Arm's kernels are compiled by a native worker, or with EMULATE_COMPILER=1 by Arm's own, which is far slower.
set -euo pipefail
source=$(realpath "$(dirname "$0")/..")

# An apt with nothing installed downloads the packages and all that they need, and leaves this machine as it is.
unpack_arm_packages() {
  local work=$1.part
  rm -rf "$work"
  mkdir -p "$work"/{lists/partial,archives/partial}
  touch "$work/status"
  local apt=(apt-get -qq -o Acquire::Retries=3 -o APT::Sandbox::User="$(id -un)"
    -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State::Lists="$work/lists" -o Dir::State::Status="$work/status" -o Dir::Cache="$work")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends libfmt-dev nlohmann-json3-dev libcli11-dev \
    libboost-context-dev libtbb-dev libxxhash-dev libclang-19-dev libclang-cpp19-dev llvm-19-dev liblld-19-dev \
    libzstd-dev zlib1g-dev
  for package in "$work"/archives/*.deb; do dpkg-deb -x "$package" "$work/tree"; done
  find "$work/tree" -lname '/*' -printf '%p %l\n' |
    while read -r link target; do ln -sfnr "$work/tree$target" "$link"; done
  mv -T "$work/tree" "$1"
  rm -rf "$work"
}

build_cross_compiler() {
  local llvm=/usr/lib/llvm-19
  g++ -std=c++20 -I"$source" -isystem $llvm/include -DARM_LIBRARIES="\"$1/lib/aarch64-linux-gnu\"" -o "$2" \
    "$source"/runtime/compiler/{message,workers/{clang,front_end,passes,serve}}.cpp \
    "$source/.ci/arm_compiler.cpp" -L$llvm/lib -llldELF -llldCommon -lclang-cpp -lLLVM-19 -lz -lzstd
}

build_for_arm() {
  export HIPKILN_AARCH64_ROOT=$1 QEMU_LD_PREFIX=$1
  [[ -d $1 ]] || unpack_arm_packages "$1"
  local build=$source/build-aarch64
  cmake -S "$source" -B "$build" -G Ninja --toolchain "$source/.ci/aarch64.cmake" -DHIPKILN_BUILD_TESTS=OFF
  cmake --build "$build" --target hipkiln_program
  program=$build/bin/hipkiln

  export HIPKILN_WORKER_DIR=$build/workers
  mkdir -p "$HIPKILN_WORKER_DIR"
  local worker=$HIPKILN_WORKER_DIR/hipkiln-clang-worker
  rm -f "$worker"
  if [[ -n ${EMULATE_COMPILER:-} ]]; then
    printf '#!/bin/bash\nexec qemu-aarch64 %q "$@"\n' "$build/libexec/hipkiln/hipkiln-clang-worker" >"$worker"
    chmod +x "$worker"
  else
    build_cross_compiler "$1" "$worker"
  fi
}

case ${1:-} in
  x86-64) emulator=qemu-x86_64 program=$3 ;;
  aarch64) emulator=qemu-aarch64 && build_for_arm "$(realpath -m "$3")" ;;
  *) echo "$0: the first argument is x86-64 or aarch64" >&2 && exit 2 ;;
esac
QEMU_CPU=$2 HIPKILN_SERVICE=off "$emulator" "$program" test --device cpu "${@:4}"
