"""Generated kernels for memory-bound ops on NumPy, PyTorch and CuPy arrays.

>>> hipkiln.reduce(x, "sum", axes=[0])
>>> hipkiln.fused("y = x * rsqrt(mean(x * x, axes=[-1]) + eps)", x=x, eps=1e-6)
"""

from . import expr as expr
from ._core import Array as Array
from ._core import Output as Output
from ._core import counters as counters
from ._core import free_workspaces as free_workspaces
from ._core import set_host_device as set_host_device
from ._core import synchronize as synchronize
from ._core import version as version
from ._errors import CompileError as CompileError
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._errors import IndexError as IndexError
from ._errors import SpecError as SpecError
from ._import_hook import after_import as _after_import
from ._jit import jit as jit
from ._ops import *  # noqa: F403

__version__: str = version()

_after_import("torch._dynamo", "hipkiln._torch.dynamo")
