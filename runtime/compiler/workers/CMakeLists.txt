# Whatever needs a large or optional library is a program of its own, in libexec/hipkiln. The global property
# HIPKILN_WORKERS lists the targets of those that are built.
option(HIPKILN_WITH_CLANG "Build the compiler for the cpu and sim devices, if Clang 19's libraries are found" ON)
option(HIPKILN_STATIC_CLANG "Link Clang into that compiler, which then runs where no LLVM is installed" OFF)

add_custom_target(hipkiln_workers)

# The vendors' libraries aren't built with sanitizers, and don't work in a process that is.
add_library(hipkiln_worker STATIC serve.cpp ../message.cpp)
hipkiln_defaults(hipkiln_worker)
target_include_directories(hipkiln_worker PUBLIC ${view} ${PROJECT_BINARY_DIR}/layers/cache)
target_link_libraries(hipkiln_worker PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(hipkiln_worker PUBLIC -fno-sanitize=all)

# Builds <name>.cpp as hipkiln-<name>-worker, linked to the other arguments.
function(hipkiln_add_worker name)
  set(target hipkiln_${name}_worker)
  add_executable(${target} ${name}.cpp)
  hipkiln_defaults(${target})
  target_link_libraries(${target} PRIVATE hipkiln_worker ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME hipkiln-${name}-worker
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/hipkiln$<0:>
    INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(hipkiln_workers ${target})
  set_property(GLOBAL APPEND PROPERTY HIPKILN_WORKERS ${target})
endfunction()

foreach(name bundle redis)
  if(TARGET hipkiln_${name})
    hipkiln_add_worker(${name} hipkiln_${name})
  endif()
endforeach()

hipkiln_add_worker(hiprtc -fno-sanitize=all)
hipkiln_add_worker(nvrtc -fno-sanitize=all)

# LLVM's own package files fail, and not quietly, where only some of its Debian packages are installed.
set(HIPKILN_LLVM_ROOT /usr/lib/llvm-19 CACHE PATH "The prefix of Clang 19's, LLD's and LLVM's libraries")
find_path(HIPKILN_CLANG_INCLUDE clang/CodeGen/CodeGenAction.h HINTS ${HIPKILN_LLVM_ROOT}/include)
find_path(HIPKILN_LLD_INCLUDE lld/Common/Driver.h HINTS ${HIPKILN_LLVM_ROOT}/include)
find_path(HIPKILN_LLVM_INCLUDE llvm/Support/TargetSelect.h HINTS ${HIPKILN_LLVM_ROOT}/include)
set(llvm_names lldELF lldCommon libclang-cpp.so.19.1 LLVM-19 z zstd)
if(HIPKILN_STATIC_CLANG)
  set(llvm_names lldELF clangInterpreter libLLVMCore.a z zstd)
endif()
set(llvm_libraries)
foreach(name IN LISTS llvm_names)
  find_library(HIPKILN_LIBRARY_${name} ${name} HINTS ${HIPKILN_LLVM_ROOT}/lib)
  list(APPEND llvm_libraries ${HIPKILN_LIBRARY_${name}})
endforeach()
set(llvm_includes ${HIPKILN_CLANG_INCLUDE} ${HIPKILN_LLD_INCLUDE} ${HIPKILN_LLVM_INCLUDE})
if(NOT HIPKILN_WITH_CLANG OR "${llvm_libraries};${llvm_includes}" MATCHES NOTFOUND)
  if(HIPKILN_STATIC_CLANG)
    message(FATAL_ERROR "HIPKILN_STATIC_CLANG needs HIPKILN_WITH_CLANG, and all of ${llvm_libraries};${llvm_includes}")
  endif()
  message(STATUS "Without Clang 19's and LLD's libraries: the cpu and sim devices run cached kernels only")
  return()
endif()

hipkiln_add_worker(clang -fno-sanitize=all)
target_sources(hipkiln_clang_worker PRIVATE front_end.cpp open_unit.cpp passes.cpp system_libraries.cpp)
target_include_directories(hipkiln_clang_worker SYSTEM PRIVATE ${llvm_includes})
# The time goes in the libraries, so optimising these few calls would only slow the build.
target_compile_options(hipkiln_clang_worker PRIVATE -O0 -g0)
if(HIPKILN_STATIC_CLANG)
  cmake_path(GET HIPKILN_LIBRARY_lldELF PARENT_PATH folder)
  string(REPLACE x86_64 X86 machine ${CMAKE_SYSTEM_PROCESSOR})
  string(REPLACE aarch64 AArch64 machine ${machine})
  set(native)
  foreach(part AsmParser CodeGen Desc Info)
    list(APPEND native ${folder}/libLLVM${machine}${part}.a)
  endforeach()
  file(GLOB archives ${folder}/libclang*.a ${folder}/liblld*.a ${folder}/libLLVM*.a)
  list(REMOVE_ITEM archives ${native})
  target_sources(hipkiln_clang_worker PRIVATE other_targets.cpp)
  target_link_libraries(hipkiln_clang_worker PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${native}>"
    "$<LINK_GROUP:RESCAN,${archives}>" ${HIPKILN_LIBRARY_z} ${HIPKILN_LIBRARY_zstd} rt)
  # The build id is what tells one such compiler from another, in the cache.
  target_link_options(hipkiln_clang_worker PRIVATE LINKER:--gc-sections LINKER:--build-id)
else()
  target_link_libraries(hipkiln_clang_worker PRIVATE ${llvm_libraries})
  set(clang_library ${HIPKILN_LIBRARY_libclang-cpp.so.19.1} PARENT_SCOPE)
endif()
