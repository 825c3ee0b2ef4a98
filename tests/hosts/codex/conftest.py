from contextlib import ExitStack

import pytest
from support.codexhost import CodexHost


@pytest.fixture
def codex():
    """`codex(*steps)` is the real Codex, set up by `bgterm install codex`, with a scripted model."""
    with ExitStack() as stack:
        yield lambda *steps, script=None, **options: stack.enter_context(
            CodexHost(script or steps, **options)
        )
