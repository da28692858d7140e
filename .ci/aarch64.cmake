# Toolchain file: Debian's cross compiler, and the packages that other_cpus.sh unpacks.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_SYSROOT $ENV{HIPKILN_AARCH64_ROOT})
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
# Quicker to build than -O3. The second flag makes GCC fuse products into sums, as it does there on Arm.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -fexpensive-optimizations -DNDEBUG" CACHE STRING "")
