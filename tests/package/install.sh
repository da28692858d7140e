# Installs the build, moves the prefix, and builds and runs the examples against it.
source "$(dirname "$0")/common.sh"

cmake --install "$BUILD" --prefix "$work/first" >/dev/null
prefix="$work/moved prefix"
mv first "$prefix"
bash "$SOURCE/tests/package/use_prefix.sh" "$prefix"
