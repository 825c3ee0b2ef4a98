"""Create the shell's process. It is born inside its job, so nothing can escape before it is assigned."""

import _winapi
import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from ctypes import byref, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, WORD

from bgterm.process.job import Launch, StartError
from bgterm.process.shell import is_cmd
from bgterm.process.windows.api import POINTER, SIZE, bind, kernel32

if sys.platform != "win32":
    raise ImportError("Windows only")

_HANDLE_LIST, _JOB_LIST, _PSEUDOCONSOLE = 0x20002, 0x2000D, 0x20016
_UNICODE_ENVIRONMENT, _EXTENDED_STARTUPINFO = 0x400, 0x80000

_open_attributes = bind(kernel32, "InitializeProcThreadAttributeList", POINTER, DWORD, DWORD, POINTER)
_set_attribute = bind(
    kernel32, "UpdateProcThreadAttribute", POINTER, DWORD, SIZE, POINTER, SIZE, POINTER, POINTER
)
_create_process = bind(
    kernel32, "CreateProcessW", *[POINTER] * 4, BOOL, DWORD, POINTER, LPCWSTR, POINTER, POINTER
)


class _Startup(ctypes.Structure):
    """STARTUPINFOEXW."""

    _fields_ = (
        ("size", DWORD),
        ("names", POINTER * 3),
        ("window", DWORD * 7),
        ("flags", DWORD),
        ("show", WORD * 2),
        ("reserved", POINTER),
        ("streams", HANDLE * 3),
        ("attributes", POINTER),
    )


class _Created(ctypes.Structure):
    _fields_ = (("process", HANDLE), ("thread", HANDLE), ("pid", DWORD), ("thread_id", DWORD))


def create_process(
    launch: Launch, job: int, console: HANDLE | None, streams: Sequence[int]
) -> tuple[int, int]:
    """Its handle and pid. It gets a pseudoconsole, or else three streams and a console with no window."""
    line, environment = _command_line(launch), _environment_block(launch.env)
    jobs, inherited = (HANDLE * 1)(job), (HANDLE * 3)(*streams)
    for stream in streams:
        os.set_handle_inheritable(stream, True)

    size = SIZE()
    kernel32.InitializeProcThreadAttributeList(None, 2, 0, byref(size))
    attributes = ctypes.create_string_buffer(size.value)
    _open_attributes(attributes, 2, 0, byref(size))
    # With a pseudoconsole the streams are NULL. Without the flag, the shell would get ours.
    startup = _Startup(sizeof(_Startup), flags=_winapi.STARTF_USESTDHANDLES, streams=inherited)
    startup.attributes = ctypes.addressof(attributes)
    flags = _UNICODE_ENVIRONMENT | _EXTENDED_STARTUPINFO | (0 if console else _winapi.CREATE_NO_WINDOW)
    created = _Created()
    try:
        for kind, value in (
            (_JOB_LIST, jobs),
            (_PSEUDOCONSOLE, console) if console else (_HANDLE_LIST, inherited),
        ):
            _set_attribute(attributes, 0, kind, value, sizeof(value), None, None)
        _create_process(
            None,
            ctypes.create_unicode_buffer(line),
            None,
            None,
            not console,
            flags,
            ctypes.create_unicode_buffer(environment),
            launch.cwd,
            byref(startup),
            byref(created),
        )
    except OSError as error:
        subject = launch.shell[0] if os.path.isdir(launch.cwd) else launch.cwd
        raise StartError(f"{subject}: {error.strerror}") from None
    finally:
        kernel32.DeleteProcThreadAttributeList(attributes)
    _winapi.CloseHandle(created.thread)
    return created.process, created.pid


def _command_line(launch: Launch) -> str:
    texts = (*launch.shell, launch.command, launch.cwd, *launch.env, *launch.env.values())
    if any("\0" in text for text in texts):
        raise StartError("the command, folder or environment contains a NUL character")
    if not is_cmd(launch.shell[0]):
        return subprocess.list2cmdline([*launch.shell, launch.command])
    if "\n" in launch.command:
        raise StartError("cmd.exe would run only the first line. Join the lines with &&, or use a script")
    if launch.cwd.startswith("\\\\"):
        raise StartError(
            "cmd.exe would run in the Windows folder, not on a network path. Begin with pushd instead"
        )
    # With /s, cmd.exe removes the outer quotes and leaves the rest alone. It knows no \" escape.
    return f'"{os.path.normpath(launch.shell[0])}" {" ".join(launch.shell[1:])} "{launch.command}"'


def _environment_block(env: Mapping[str, str]) -> str:
    """Names differ only if they differ in capitals, and the later one wins."""
    # Without SystemRoot, a program cannot open a socket.
    entries = {"SYSTEMROOT": "SystemRoot=" + os.environ.get("SYSTEMROOT", "")}
    for name, value in env.items():
        if not name or "=" in name[1:]:  # `=C:` holds a drive's folder.
            raise StartError(f"{name!r} cannot be the name of an environment variable")
        entries[name.upper()] = f"{name}={value}"
    return "".join(entries[name] + "\0" for name in sorted(entries))
