import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from support.toolchain import CACHE

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell that runs the tests with & makes them, and all that they start, ignore Ctrl+C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own settings and live sessions."""
    root = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(root / "state"))
    # Or the launcher would set up its environment anew in each test that has a home folder of its own.
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE.parent))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(root))
    for name in list(os.environ):
        # BGTERM_BACKEND stays, so that the whole suite can run on the portable back end.
        if name.startswith("BGTERM_") and name != "BGTERM_BACKEND":
            monkeypatch.delenv(name)
    return root


@pytest.fixture
async def open_agent(tmp_path, monkeypatch):
    """Opens a session with the given settings, in a scratch folder."""
    from contextlib import AsyncExitStack

    from msgspec.structs import replace
    from support.agent import Agent

    from bgterm import Session, Settings

    monkeypatch.chdir(tmp_path)
    async with AsyncExitStack() as stack:

        async def opening(**changes):
            return Agent(await stack.enter_async_context(Session(replace(Settings.load(), **changes))))

        yield opening


@pytest.fixture
async def agent(open_agent):
    return await open_agent()


@pytest.fixture
def kernel_tells():
    """Skips on the portable back end, where a prompt is only ever probable."""
    if os.environ.get("BGTERM_BACKEND") == "portable" or not os.path.exists("/proc/self/syscall"):
        pytest.skip("needs the kernel's word on who reads the terminal")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run tests/trials at full size")


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("--full"):
        for report in terminalreporter.stats.get("passed", []):
            for name, value in report.user_properties:
                terminalreporter.write_line(f"{report.head_line}: {name}: {value}")
