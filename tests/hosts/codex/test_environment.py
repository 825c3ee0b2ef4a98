"""A terminal gets what Codex's own commands get, less the secrets that nobody granted."""

import pytest
from support.agent import output_of
from support.codexhost import call, say

from bgterm import BadCall
from bgterm.hosts.codex.environment import job_environment

ENV = {
    "T_PLAIN": "1",
    "T_DROPPED": "1",
    "T_FLAG": "1",
    "T_PROFILE": "1",
    "T_PROJECT": "1",
    "T_TOKEN": "s3cr3t-value",
}
SHOW = "env | grep -o '^T_[A-Z]*' | sort | xargs echo names:"


def test_a_terminal_and_codex_s_own_shell_follow_the_same_policy(codex):
    policy = 'shell_environment_policy = { filters = { "t_drop*" = "exclude" }, set = { T_SET = "1" } }'
    both = call("start_terminal", command=SHOW, until="exit"), call("exec_command", cmd=SHOW, login=False)
    host = codex(*both, say("done"), config=policy, env=ENV)
    exclude = '[shell_environment_policy.filters]\n{} = "exclude"\n'.format
    (host.home / "work.config.toml").write_text(exclude("T_PROFILE"))
    (host.cwd / ".codex").mkdir()
    (host.cwd / ".codex" / "config.toml").write_text(exclude("T_PROJECT"))
    with host.config.open("a") as file:
        file.write(f'\n[projects."{host.cwd}"]\ntrust_level = "trusted"\n')
    flags = "-p", "work", "-c", "shell_environment_policy.filters.T_FLAG=exclude"
    ours, theirs = host.exec("go", *flags).answers()
    assert output_of(ours) == "names: T_PLAIN T_SET"
    assert "names: T_PLAIN T_SET T_TOKEN\n" in theirs


def test_bgterm_s_own_variables_reach_the_server(codex):
    assert "bg_start" in codex(say("done"), env={"BGTERM_TOOLS": "bg"}).exec().tools


def test_a_bad_setting_is_named_and_does_not_keep_codex_from_starting(codex):
    host = codex(call("start_terminal", command="true"), say("done"), env={"BGTERM_MAX_RUNNING": "many"})
    assert "Bad setting in BGTERM_MAX_RUNNING" in host.exec().answers()[0]


@pytest.fixture
def names(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / "project" / ".codex").mkdir(parents=True)

    def names(policy="", granted=(), project="", argv=()):
        (tmp_path / "config.toml").write_text(f"[shell_environment_policy]\n{policy}")
        (tmp_path / "project" / ".codex" / "config.toml").write_text(f"[shell_environment_policy]\n{project}")
        env = dict.fromkeys(["PATH", "VIRTUAL_ENV", "NPM_TOKEN", "DB_PASSWORD", "CODEX_API_KEY"], "1")
        given = dict.fromkeys(granted, "1")
        return set(job_environment(env, given, ["codex", *argv], str(tmp_path / "project")))

    return names


def test_a_secret_needs_the_user_s_word(names):
    assert names() == {"PATH", "VIRTUAL_ENV"}
    assert names(granted=["NPM_TOKEN"]) == {"PATH", "VIRTUAL_ENV", "NPM_TOKEN"}
    assert names("ignore_default_excludes = true") == {"PATH", "VIRTUAL_ENV", "NPM_TOKEN", "DB_PASSWORD"}
    assert names("ignore_default_excludes = false", granted=["NPM_TOKEN"]) == {"PATH", "VIRTUAL_ENV"}


@pytest.mark.parametrize(
    "policy",
    ['inherit = "core"', 'filters = { path = "include" }', 'exclude = ["V*"]', 'include_only = ["PATH"]'],
)
def test_each_way_of_narrowing_is_followed(names, policy):
    assert names(policy) == names(project=policy) == {"PATH"}


@pytest.mark.parametrize("flag", ["-c{}", "-c={}", "--config={}", "--config {}"])
def test_each_spelling_of_an_override_is_followed(names, flag):
    assert names(argv=flag.format("shell_environment_policy.inherit=none").split()) == set()


def test_an_untrusted_project_adds_nothing(names):
    assert names(project='ignore_default_excludes = true\nset = { BASH_ENV = "x" }') == {
        "PATH",
        "VIRTUAL_ENV",
    }


@pytest.mark.parametrize("policy", ['inherit = "some"', "filters = 3", "= broken"])
def test_a_policy_that_cannot_be_followed_starts_nothing(names, policy):
    with pytest.raises(BadCall, match="shell_environment_policy"):
        names(policy)


def test_a_config_in_toml_1_1_is_read(codex):
    policy = 'shell_environment_policy = {\n  set = { FROM_POLICY = "yes", },\n}'
    job = call("start_terminal", command="echo seen=$FROM_POLICY", until="exit")
    assert codex(job, say("done"), config=policy).exec().count("seen=yes") == 1
