import pytest

from prompts import trial

CASES = {case.name: case for group in trial.GROUPS for case in trial.load(group)}
PORTABLE = ("python", "getpass", "inquirer menu", "less", "computation behind a prompt", "http.server")


async def faults(name, folder, backend):
    env = trial.prepare(CASES[name], folder)
    if env is None:
        pytest.skip(f"`{CASES[name].needs}` fails here")
    return (await trial.run(CASES[name], folder, env, backend)).faults


@pytest.mark.parametrize("name", CASES)
async def test_every_question_is_found_and_nothing_else(name, tmp_path, kernel_tells):
    assert await faults(name, tmp_path, "native") == []


@pytest.mark.parametrize("name", PORTABLE)
async def test_the_screen_tells_where_the_kernel_does_not(name, tmp_path):
    assert await faults(name, tmp_path, "portable") == []
