import resource

import pytest

MEMORY_CAP = 3 << 30


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        for item in items:
            item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture
def scale(request):
    """Chooses between a trial's short size and its full one."""
    return lambda short, full: full if request.config.getoption("--full") else short


@pytest.fixture(autouse=True)
def memory_cap():
    """The engine and every job inherit it, so a leak fails the trial and spares the machine."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """A TMPDIR that holds nothing but this trial's logs."""
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder
