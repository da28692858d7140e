"""Generated kernels for memory-bound ops on NumPy, PyTorch and CuPy arrays.

>>> hipkiln.reduce(x, "sum", axes=[0])
>>> hipkiln.fused("y = x * rsqrt(mean(x * x, axes=[-1]) + eps)", x=x, eps=1e-6)
"""

from . import expr as expr
from ._core import *  # noqa: F403
from ._core import version as _version
from ._import_hook import after_import as _after_import
from ._jit import jit as jit
from ._ops import *  # noqa: F403

__version__: str = _version()

_after_import("torch._dynamo", "hipkiln._torch.dynamo")
