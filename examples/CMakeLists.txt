# A project of its own, which finds an installed hipkiln:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build-examples
cmake_minimum_required(VERSION 3.25)
project(hipkiln_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(hipkiln 0.2 REQUIRED)
endif()

function(add_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE hipkiln::hipkiln ${ARGN})
endfunction()

add_example(expressions expressions.cpp)
add_example(first_call first_call.cpp)
add_example(plain_c plain_c.c)
add_example(prepared prepared.cpp)

# Streams and graphs come from the GPU's own runtime, which hipkiln itself doesn't link.
find_path(HIP_HEADERS hip/hip_runtime_api.h PATHS /opt/rocm/include)
find_library(HIP_RUNTIME amdhip64 PATHS /opt/rocm/lib)
if(HIP_HEADERS AND HIP_RUNTIME)
  add_example(graph_hip graph.cpp ${HIP_RUNTIME})
  target_include_directories(graph_hip SYSTEM PRIVATE ${HIP_HEADERS})
  target_compile_definitions(graph_hip PRIVATE __HIP_PLATFORM_AMD__)
endif()
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND)
  add_example(graph_cuda graph.cpp CUDA::cudart_static)
endif()
