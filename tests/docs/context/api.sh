# @ cmake --install
PREFIX/bin/hipkiln --version
