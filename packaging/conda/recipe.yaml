# The library, its workers and the command line:
#   rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: hipkiln
  version: 0.2.0

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    # A compiler that is linked in asks for no version of LLVM beside PyTorch's or Numba's.
    - cmake -B build -G Ninja $CMAKE_ARGS -DHIPKILN_BUILD_TESTS=OFF -DHIPKILN_STATIC_CLANG=ON -DHIPKILN_LLVM_ROOT="$PREFIX"
    - cmake --build build --parallel "$CPU_COUNT"
    - cmake --install build --strip

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.25
    - ninja
  host:
    - clangdev 19.*
    - cli11
    - fmt
    - libarchive
    - libboost-devel
    - libhiredis
    - lld 19.*
    - llvmdev 19.*
    - nlohmann_json
    - openssl
    - tbb-devel
    - xxhash
    - zlib
    - zstd
  ignore_run_exports:
    from_package: [clangdev, lld, llvmdev, xxhash]

tests:
  - package_contents:
      include: [hipkiln/hipkiln.hpp]
      files: [lib/cmake/hipkiln/hipkilnConfig.cmake, lib/pkgconfig/hipkiln.pc]
  - script:
      - HIPKILN_CACHE_DIR=$PWD/cache hipkiln test examples/channel-means.json --device cpu
    files:
      source: [examples/channel-means.json]

about:
  summary: Generated GPU and CPU kernels for memory-bound tensor ops
  license: MIT AND Apache-2.0 WITH LLVM-exception
  license_file: LICENSE
