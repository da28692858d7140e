# Uses the portable wheel and archive in a root of the oldest system that they claim: glibc 2.28, GCC 8's libstdc++
# and Python, with no compiler, linker, header or shell. As root, and after packaging/build.sh:
#
#   SOURCE=... PYTHON=... HIPKILN_PORTABLE_TOOLS=... bash bare_root.sh DIST [CASES...]
#
# PYTHON lends its PyTorch and pytest.
source "$(dirname "$0")/common.sh"

dist=$1
tools=$HIPKILN_PORTABLE_TOOLS
root=$work/root
version=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_python_version())')
lent=$("$PYTHON" -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])')

mkdir -p root/{lib64,opt,tmp,proc,dev,source,lent,cases}
cp -a "$tools"/build/x86_64-conda-linux-gnu/sysroot/lib64/{ld-*,lib{c,dl,m,mvec,pthread,resolv,rt,util}[-.]*} root/lib64
cp -a "$tools"/libstdcxx/lib/libstdc++.so.6* root/lib64
micromamba create -q -y -p "$work/libgcc" -c conda-forge --no-deps libgcc-ng=8
cp -a libgcc/lib/libgcc_s.so.1 root/lib64
micromamba create -q -y -p "$root/python" -c conda-forge "python=$version"
rm -f root/python/lib/lib{stdc++,gcc_s}.* root/python/{bin/*ld*,*/bin/ld*,compiler_compat/ld}
rm -r root/python/include
"$root/python/bin/python" -m pip install -q --no-compile --root-user-action=ignore "$dist"/*.whl
echo /lent >"root/python/lib/python$version/site-packages/lent.pth"
tar -xf "$dist"/*.tar.gz -C root/opt --strip-components=1
for cases in "${@:2}"; do cp "$cases" root/cases; done

# A C++ user of such a system has a newer compiler, which links in what the system's libstdc++ lacks.
awk '/^```/ { inside = $0 == "```cpp"; next } inside' "$SOURCE/README.md" >readme.cpp
for example in readme.cpp "$SOURCE/examples/first_call.cpp"; do
  "$tools/build/bin/x86_64-conda-linux-gnu-g++" -std=c++20 -Iroot/opt/include "$example" -Lroot/opt/lib -lhipkiln \
    -Wl,-rpath,/opt/lib -nostdlib++ root/lib64/libstdc++.so.6 -l:libstdc++.a -lm -pthread \
    -o "root/tmp/$(basename "$example" .cpp)"
done

# The mounts end with the inner namespace, so removing the root can't reach through them.
inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'root=$1 source=$2 lent=$3; shift 3
    mount --rbind /proc "$root/proc"; mount --rbind /dev "$root/dev"
    mount --bind -o ro "$source" "$root/source"; mount --bind -o ro "$lent" "$root/lent"
    exec env -i HOME=/tmp USER=user PYTHONDONTWRITEBYTECODE=1 "$(command -v chroot)" "$root" "$@"' \
    sh "$root" "$SOURCE" "$lent" "$@"
}
python=(inside /python/bin/python)

expect "glibc 2.28" "${python[@]}" -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))'
expect "2 20" inside /tmp/readme
expect "in place: -2 0 2 -20 0 20" inside /tmp/first_call
"${python[@]}" /source/tests/package/first_use.py cpu
"${python[@]}" /source/tests/package/beside_llvm.py hipkiln triton
"${python[@]}" /source/tests/package/beside_llvm.py triton hipkiln
inside /opt/bin/hipkiln test /source/tests/specs/cases ${2:+/cases} --device cpu
for ending in tar.gz tar.bz2 tar.xz tar.zst zip; do
  inside /opt/bin/hipkiln cache export "/tmp/kernels.$ending"
  inside /opt/bin/hipkiln cache import "/tmp/kernels.$ending"
done

echo "== The command that \`devices\` gives for NVRTC"
remedy=$("${python[@]}" -m hipkiln devices | sed -n '/NVRTC/ { n; s/ *run: //p }')
[[ $remedy == "pip install "* ]] || fail "it is '$remedy'"
# shellcheck disable=SC2086
"$root/python/bin/python" -m $remedy -q --root-user-action=ignore
"${python[@]}" -m hipkiln build /source/examples/channel-means.json --target sm_90
