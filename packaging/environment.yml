# What the portable wheel is built with. The versions keep it to the symbols that manylinux_2_28 allows.
channels: [conda-forge]
dependencies:
  - gxx_impl_linux-64=14
  - sysroot_linux-64=2.28
  - clangdev=19.1.7
  - llvmdev=19.1.7
  - lld=19.1.7
  # Later builds need a newer libstdc++.
  - tbb-devel=2021.5
  - fmt=9.1
  - cli11
  - libboost-devel
  - nlohmann_json
  - xxhash
  - libarchive
  - libhiredis
  - openssl
  - bzip2
  - liblzma-devel
  - zlib
  - zstd-static
  - python=3.12
  - pip
  - cmake
  - ninja
  - patchelf
  - pip:
      - auditwheel
      - nanobind>=3.1,<4
      - nanobind-backend
      - scikit-build-core
      - wheel
