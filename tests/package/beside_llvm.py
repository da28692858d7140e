"""Compiles with hipkiln and with Triton's LLVM in one process that has PyTorch, in the order given.

beside_llvm.py hipkiln triton
"""

import os
import sys
import tempfile


def with_hipkiln() -> None:
    import numpy

    import hipkiln

    x = numpy.linspace(-2, 2, 100, dtype=numpy.float32)
    numpy.testing.assert_allclose(hipkiln.fused("y = tanh(x)", x=x), numpy.tanh(x), rtol=1e-6)


def with_triton() -> None:
    import torch  # noqa: F401
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def double(x: tl.tensor) -> None:
        tl.store(x, tl.load(x) * 2)

    # AMD's code comes from Triton's own LLVM and LLD, and needs no GPU.
    source = triton.compiler.ASTSource(double, {"x": "*fp32"})
    assert triton.compile(source, GPUTarget("hip", "gfx942", 64)).asm["hsaco"].startswith(b"\x7fELF")


if __name__ == "__main__":
    # The worst case: each module's symbols are offered to the next.
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as empty:
        os.environ |= {"HIPKILN_CACHE_DIR": f"{empty}/hipkiln", "TRITON_CACHE_DIR": f"{empty}/triton"}
        for name in sys.argv[1:]:
            {"hipkiln": with_hipkiln, "triton": with_triton}[name]()
    print("compiled with", " and then ".join(sys.argv[1:]))
