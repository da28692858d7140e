"""The extension's exceptions, with their docstrings."""

import builtins
from typing import TYPE_CHECKING

from ._core import CompileError as CompileError
from ._core import DeviceError as DeviceError
from ._core import Error as Error
from ._core import SpecError as SpecError

if TYPE_CHECKING:
    # The generated stub derives this class from itself, since it has the name of its second base.
    class IndexError(SpecError, builtins.IndexError): ...
else:
    from ._core import IndexError as IndexError

Error.__doc__ = "The base of hipkiln's own exceptions."
SpecError.__doc__ = "An argument's value, a shape or a program is wrong."
IndexError.__doc__ = "An index from data is out of range. On a GPU, a later call or `synchronize` raises it."
CompileError.__doc__ = "A compiler is missing, failed, crashed or hung. The message has its log."
DeviceError.__doc__ = "A device is missing, is out of memory, or refused a call."
