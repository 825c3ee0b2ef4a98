import functools

import pytest
from process.rig import Run

from bgterm.process.spawner import open_spawner
from bgterm.settings import Settings


@pytest.fixture(params=["native", "portable"])
def backend(request):
    """Override it with `parametrize` in a test of what only one back end promises."""
    return request.param


@pytest.fixture
async def spawner(backend):
    spawner = open_spawner(Settings(backend=backend, grace_ms=200))
    yield spawner
    await spawner.close()


@pytest.fixture
def start(spawner):
    return functools.partial(Run.start, spawner)
