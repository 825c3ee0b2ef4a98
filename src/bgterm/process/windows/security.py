"""Who this user is, and objects that nobody else can open."""

import _winapi
import ctypes
import functools
import sys
from ctypes import byref
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPWSTR

from bgterm.process.windows.api import POINTER, advapi32, bind, kernel32

if sys.platform != "win32":
    raise ImportError("Windows only")

_TOKEN_QUERY = 8
_TOKEN_USER, _TOKEN_INTEGRITY = 1, 25
_KERNEL_OBJECT, _OWNER = 6, 1
_SDDL_REVISION = 1

_open_token = bind(advapi32, "OpenProcessToken", HANDLE, DWORD, POINTER)
_query_token = bind(advapi32, "GetTokenInformation", HANDLE, DWORD, POINTER, DWORD, POINTER)
_spell_sid = bind(advapi32, "ConvertSidToStringSidW", POINTER, POINTER)
_parse = bind(
    advapi32, "ConvertStringSecurityDescriptorToSecurityDescriptorW", LPCWSTR, DWORD, POINTER, POINTER
)


class Attributes(ctypes.Structure):
    _fields_ = (("length", DWORD), ("descriptor", POINTER), ("inherit", BOOL))


@functools.cache
def for_folder() -> Attributes:
    """What is made inside inherits this, and nothing is inherited from above."""
    return _attributes(f"O:{user()}D:P(A;OICI;FA;;;{user()})")


@functools.cache
def for_pipe() -> Attributes:
    """With our integrity level, or a plain process could run commands through an elevated session."""
    return _attributes(f"O:{user()}D:P(A;;FA;;;{user()})S:(ML;;NWNR;;;{_own_sid(_TOKEN_INTEGRITY)})")


@functools.cache
def user() -> str:
    return _own_sid(_TOKEN_USER)


def owner(handle: int) -> str:
    sid, descriptor = POINTER(), POINTER()
    parts = (byref(sid), None, None, None, byref(descriptor))
    if error := advapi32.GetSecurityInfo(HANDLE(handle), _KERNEL_OBJECT, _OWNER, *parts):
        raise ctypes.WinError(error)
    try:
        return _spelled(sid)
    finally:
        kernel32.LocalFree(descriptor)


def _attributes(sddl: str) -> Attributes:
    descriptor = POINTER()
    _parse(sddl, _SDDL_REVISION, byref(descriptor), None)
    return Attributes(ctypes.sizeof(Attributes), descriptor, False)


def _own_sid(kind: int) -> str:
    token = HANDLE()
    _open_token(_winapi.GetCurrentProcess(), _TOKEN_QUERY, byref(token))
    try:
        answer = (POINTER * 32)()  # A pointer to the SID, and room for the longest one.
        _query_token(token, kind, answer, ctypes.sizeof(answer), byref(DWORD()))
        return _spelled(answer[0])
    finally:
        kernel32.CloseHandle(token)


def _spelled(sid: object) -> str:
    text = LPWSTR()
    _spell_sid(sid, byref(text))
    try:
        return text.value or ""
    finally:
        kernel32.LocalFree(text)
