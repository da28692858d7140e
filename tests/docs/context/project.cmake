# Comes before every CMake block of the manual.
cmake_minimum_required(VERSION 3.25)
project(reader LANGUAGES C CXX)
add_executable(my_program examples/first_call.cpp)
# FETCHCONTENT_SOURCE_DIR_HIPKILN stands in for these.
set(url unused)
set(commit unused)
