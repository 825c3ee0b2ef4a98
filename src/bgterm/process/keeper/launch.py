"""Start a terminal's shell."""

import fcntl
import os
import resource
import signal
import sys
import termios

from . import wire

if sys.platform == "win32":
    raise ImportError("POSIX only")

Limits = tuple[tuple[int, int, int], ...]
Heritage = tuple[int, Limits] | None


class LaunchError(Exception):
    """Carries the step that failed and the errno."""


def launch(
    arguments: list[bytes],
    cwd: bytes,
    env: dict[bytes, bytes],
    pty: bool,
    heritage: Heritage,
    stdio: list[int],
) -> int:
    """Run the shell as a group of its own, in the foreground of our session. Returns its pid."""
    step = wire.FOLDER
    try:
        os.chdir(cwd)
        step = wire.FORK
        if pty:
            fcntl.ioctl(stdio[0], termios.TIOCSCTTY, 0)
        verdict, report = os.pipe()
        pid = os.fork()
    except OSError as error:
        raise LaunchError(step, error.errno) from None
    if pid == 0:
        _become_shell(arguments, env, pty, heritage, stdio, report)
    for descriptor in (report, *stdio):
        os.close(descriptor)
    os.chdir("/")  # A keeper must not keep a disk from being unmounted.
    failure = os.read(verdict, 16)
    os.close(verdict)
    if failure:
        os.waitpid(pid, 0)
        raise LaunchError(wire.EXEC, int(failure))
    return pid


def _inherit(umask: int, limits: Limits) -> None:
    os.umask(umask)
    for number, soft, hard in limits:
        try:
            resource.setrlimit(number, (soft, hard))
        except (OSError, ValueError):
            # The session began under a lower hard limit, which only root may raise.
            most = resource.getrlimit(number)[1]
            resource.setrlimit(number, (soft if 0 <= soft < most else most, most))


def _become_shell(
    arguments: list[bytes],
    env: dict[bytes, bytes],
    pty: bool,
    heritage: Heritage,
    stdio: list[int],
    report: int,
) -> None:
    try:
        os.setpgid(0, 0)
        if pty:
            os.tcsetpgrp(stdio[0], os.getpid())  # Allowed from the background: SIGTTOU is blocked.
        for target, descriptor in enumerate(stdio):
            os.dup2(descriptor, target)
        if heritage:
            _inherit(*heritage)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        (os.execve if b"/" in arguments[0] else os.execvpe)(arguments[0], arguments, env)
    except OSError as error:
        os.write(report, b"%d" % (error.errno or 0))
    finally:
        os._exit(127)
