"""The Win32 functions that the standard library does not wrap. A call that fails raises OSError."""

import _winapi
import ctypes
import sys
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from typing import Any, TypeAlias

if sys.platform != "win32":
    raise ImportError("Windows only")

Overlapped: TypeAlias = "_winapi.Overlapped"  # type: ignore[name-defined,unused-ignore]
POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t

# Our own instances, so that these signatures do not change anyone else's.
kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)


def bind(library: ctypes.CDLL, name: str, *arguments: Any, returns: Any = BOOL) -> Callable[..., Any]:
    """For a function that returns zero or NULL when it fails."""
    function = library[name]
    function.argtypes, function.restype = arguments, returns

    def call(*values: object) -> Any:
        if result := function(*values):
            return result
        raise ctypes.WinError(ctypes.get_last_error())

    return call


create_job = bind(kernel32, "CreateJobObjectW", POINTER, LPCWSTR, returns=HANDLE)
set_job = bind(kernel32, "SetInformationJobObject", HANDLE, DWORD, POINTER, DWORD)
query_job = bind(kernel32, "QueryInformationJobObject", HANDLE, DWORD, POINTER, DWORD, POINTER)
terminate_job = bind(kernel32, "TerminateJobObject", HANDLE, DWORD)
is_in_job = bind(kernel32, "IsProcessInJob", HANDLE, HANDLE, POINTER)
image_name = bind(kernel32, "QueryFullProcessImageNameW", HANDLE, DWORD, POINTER, POINTER)
create_directory = bind(kernel32, "CreateDirectoryW", LPCWSTR, POINTER)
