from contextlib import ExitStack

import pytest
from support.pihost import PiHost
from support.toolchain import ROOT


@pytest.fixture
def pi():
    """Makes a PiHost from a script's steps, and closes it after the test."""
    with ExitStack() as stack:
        yield lambda *steps, **options: stack.enter_context(PiHost(steps, **options))


@pytest.fixture
def extension(tmp_path):
    """Writes another extension from its factory's body, in which `bgterm` is this one's factory."""

    def write(body):
        index = ROOT / "src/bgterm/hosts/pi/extension/index.ts"
        file = tmp_path / "other.ts"
        file.write_text(f'import bgterm from "{index}";\nexport default function (pi) {{ {body} }}')
        return file

    return write
