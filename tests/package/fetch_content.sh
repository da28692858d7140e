# Fetches the last commit into another project, and builds and runs an example there.
source "$(dirname "$0")/common.sh"

commit=$(git -C "$SOURCE" rev-parse HEAD) || skip "the source is no git repository"
cp "$SOURCE/examples/first_call.cpp" .
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(hipkiln GIT_REPOSITORY "${url}" GIT_TAG ${commit})
FetchContent_MakeAvailable(hipkiln)
add_executable(first_call first_call.cpp)
target_link_libraries(first_call PRIVATE hipkiln::hipkiln)
END
export CCACHE_BASEDIR=$work  # So that a ccache that is in use serves the next run, in another folder.
cmake -B built -G Ninja -Durl="file://$SOURCE" -Dcommit="$commit" >/dev/null

steps=$(ninja -C built -t commands all)
[[ $steps != *doctest* && $steps != *hipkiln_cli* ]] || fail "the tests or the command line are built unasked"
cmake --build built --parallel "$(nproc)" >log || fail "$(tail -n 40 log)"
expect "in place: -2 0 2 -20 0 20" built/first_call
