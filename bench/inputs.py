"""Output to capture and search. The text is the standard library's source: real, varied and at hand."""

import functools
import re
import sysconfig
from pathlib import Path

MIB = 1 << 20


@functools.cache
def source():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return b"".join(data for file in files if (data := file.read_bytes()).isascii())


def build_log():
    """A line for each of the library's functions. Many have names such as `handle_error`."""
    names = re.findall(rb"def (\w+)", source())
    return b"".join(b"[%d/%d] Compiling src/%b.c\n" % (n, len(names), name) for n, name in enumerate(names))


def coloured(text):
    lines = enumerate(text.splitlines())
    return b"".join(b"\x1b[2m%d\x1b[0m \x1b[1;3%dm%b\x1b[0m\n" % (n, n % 7 + 1, line) for n, line in lines)


def progress(frames=2000):
    bars = (b"\r\x1b[K[%-50b] %d/%d" % (b"#" * (50 * n // frames), n, frames) for n in range(1, frames + 1))
    return b"".join(bars) + b"\n"


def repeated(text, size):
    """Whole lines of `text`, over and over, up to `size` bytes."""
    data = text * (size // len(text) + 1)
    return data[: data.rfind(b"\n", 0, size) + 1]
