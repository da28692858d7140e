#!/usr/bin/env bash
# On Debian 12, as root or with sudo: installs the packages that are missing, builds, and runs an example spec.
#
#   cmake/setup.sh [--packages-only] [MORE_PACKAGES...]
set -euo pipefail
cd "$(dirname "$0")/.."

packages_only=false
if [[ ${1:-} == --packages-only ]]; then
  packages_only=true
  shift
fi

packages=(
  # The build.
  g++ cmake ninja-build pkg-config git
  # The library and the command line.
  libfmt-dev nlohmann-json3-dev libcli11-dev libboost-context-dev libtbb-dev libxxhash-dev libarchive-dev
  libhiredis-dev libssl-dev libdlpack-dev
  # The compiler of the cpu and sim devices.
  clang-19 libclang-19-dev libclang-cpp19-dev llvm-19-dev liblld-19-dev lld-19 libzstd-dev zlib1g-dev
  # hipRTC, for AMD targets.
  libamdhip64-dev libhiprtc-builtins5 rocm-device-libs
  # The tests.
  doctest-dev doxygen llvm-22 redis-server python3-dev python3-venv python3-numpy python3-pytest python3-jsonschema
  "$@"
)

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o Acquire::Retries=3)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
fi
if $packages_only; then exit; fi

[[ -f build/CMakeCache.txt ]] || cmake -S . -B build -G Ninja
cmake --build build --parallel "$(nproc)" --target hipkiln hipkiln_program
build/bin/hipkiln devices
build/bin/hipkiln run examples/channel-means.json
