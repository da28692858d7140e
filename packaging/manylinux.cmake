# Toolchain file: the tools that build.sh fetches, for a machine with glibc 2.28 and GCC 8's libstdc++.
set(tools $ENV{HIPKILN_PORTABLE_TOOLS})
set(CMAKE_C_COMPILER ${tools}/build/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/build/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CXX_FLAGS_INIT "-ffunction-sections -fdata-sections")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Nothing comes from the machine that builds.
set(CMAKE_FIND_ROOT_PATH ${tools}/build ${tools}/build/x86_64-conda-linux-gnu/sysroot)
list(APPEND CMAKE_PREFIX_PATH ${tools}/build)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)

set(HIPKILN_STATIC_CLANG ON CACHE BOOL "")
set(HIPKILN_LLVM_ROOT ${tools}/build CACHE PATH "")
set(HIPKILN_LIBRARY_z ${tools}/build/lib/libz.a CACHE FILEPATH "")
set(HIPKILN_LIBRARY_zstd ${tools}/build/lib/libzstd.a CACHE FILEPATH "")
# The shared one needs libxml2 and ICU, of 40 MB, for formats that no bundle has.
set(LibArchive_LIBRARY ${tools}/build/lib/libarchive.a CACHE FILEPATH "")
set(archive_needs "-l:libz.a -l:libzstd.a -l:libbz2.a -llzma -lcrypto")

# Exceptions pass between us, nanobind's backend and the user's code, so all must share the system's libstdc++.
# As in manylinux's own compilers, only what GCC 8's lacks is linked in.
set(cxx_runtime "-nostdlib++ ${tools}/libstdcxx/lib/libstdc++.so.6 -l:libstdc++.a -lm")
set(CMAKE_CXX_STANDARD_LIBRARIES "${archive_needs} ${cxx_runtime} -pthread" CACHE STRING "" FORCE)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-Wl,--as-needed,--gc-sections")
endforeach()
