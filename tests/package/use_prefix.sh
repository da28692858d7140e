# Builds and runs the examples against the hipkiln in a prefix: by find_package, and by pkg-config.
source "$(dirname "$0")/common.sh"

prefix=$1
export PATH=$prefix/bin:$PATH HIPKILN_CACHE_DIR=$work/cache
library=$(find "$prefix" -name 'libhipkiln.so.*' -type f)

if grep -rlF -e "$BUILD" -e "$SOURCE" -e /first/ --include='*.cmake' --include='*.pc' "$prefix"; then
  fail "these files name a folder outside the prefix"
fi
if ldd "$library" "$prefix/bin/hipkiln" | grep -E 'lib(LLVM|clang|amdhip|hiprtc|cuda|nvrtc|hiredis)'; then
  fail "these are linked"
fi
classes='expr::[A-Za-z_]+|Buffer|Context|ListPlan|Plan|[A-Za-z]*Error'
functions='list_devices|name_of|parse_dtype|parse_spec|to_json|version'
if nm -D --defined-only --demangle "$library" | cut -c20- |
  grep -vE "^(hipkiln_[a-z_]+$|((typeinfo|typeinfo name|vtable) for )?hipkiln::($classes|$functions)\b)"; then
  fail "these are exported, but are no part of the API"
fi

cp -r "$SOURCE/examples" examples
cmake -S examples -B built -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build built
expect "in place: -2 0 2 -20 0 20" built/first_call
expect ": 11 22 33" built/plain_c
expect "add up to 5" built/prepared
expect "weights: 0.71 1.42 2.13" built/expressions
for vendor in hip cuda; do
  [[ -x built/graph_$vendor ]] || continue
  # Without such a GPU, it must say so.
  output=$("built/graph_$vendor" 2>&1) || [[ $output == "can't open $vendor:0"* ]] || fail "$output"
  echo "$output"
done

echo "== The command line, and a prebuilt cache"
hipkiln test examples/channel-means.json
target=$(hipkiln devices | awk '/^  (hip|cuda):0/ && !gpu { gpu = $2 } END { print gpu ? gpu : "cpu," }')
expect "== Deploy" examples/deploy.sh "${target%,}" built/first_call

echo "== A project that has no C++"
mkdir c_only
cat >c_only/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(c_only LANGUAGES C)
find_package(hipkiln REQUIRED)
add_executable(plain_c ../examples/plain_c.c)
target_link_libraries(plain_c PRIVATE hipkiln::hipkiln)
END
cmake -S c_only -B c_only/built -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build c_only/built
expect ": 11 22 33" c_only/built/plain_c

echo "== pkg-config"
export PKG_CONFIG_PATH=${library%/*}/pkgconfig
pkg-config --cflags --libs hipkiln | xargs "$CC" -std=c99 -pedantic -Wall -Werror examples/plain_c.c -o by_pkg_config
expect ": 11 22 33" ./by_pkg_config
