import subprocess

import pytest
from support.outputs import grep, hits, new_output, read, shown, write

from bgterm.output.masking import Masker
from bgterm.output.patterns import Pattern

SECRET = "sk-Zq81LmXw04TbVr7Hc2Ne"
ENV = {"API_TOKEN": SECRET}
LABEL = "[masked $API_TOKEN]"


def masked(env, text):
    masker = Masker()
    masker.learn(env)
    return masker.mask(text)


@pytest.mark.parametrize("name", ["GH_TOKEN", "api_key", "MY_SECRET_THING", "PGPASSWORD"])
@pytest.mark.parametrize("value", [SECRET, "hunter2", "/k9Xw+Zq81LmTbVr7Hc2Ne", "pässwörd-1"])
def test_values_of_secret_looking_variables_are_masked(name, value):
    assert masked({name: value}, f"a {value}{value} b") == f"a [masked ${name}][masked ${name}] b"


@pytest.mark.parametrize(
    "value", ["true", "1", "86400000", "disabled", "/etc/ssl/private/a.key", "~/.ssh/id_rsa"]
)
def test_short_and_everyday_values_are_not_masked(value):
    assert masked({"A_KEY": value}, f"is {value}") == f"is {value}"


def test_other_variables_are_not_masked():
    assert masked({"KEYBOARD": SECRET, "MONKEY": SECRET}, SECRET) == SECRET


def test_a_changed_value_and_a_typed_password_are_masked_too():
    masker = Masker()
    masker.learn(ENV)
    masker.learn({"API_TOKEN": "another-value"})
    masker.add("typed", "1234")
    assert masker.mask(f"{SECRET} another-value 1234") == f"{LABEL} {LABEL} [masked $typed]"


@pytest.mark.parametrize("value", ["Tr0ub4dor$3xyz", 'a "b" `c` \\d', "it's (a,b)!&", "~tilde#~1"])
@pytest.mark.parametrize("shows", ["export -p", 'printf %q "$A_KEY"', 'set -x; : "$A_KEY"'])
def test_a_value_is_masked_however_bash_quotes_it(value, shows):
    command = ["bash", "-c", f"exec 2>&1; {shows}"]
    printed = subprocess.check_output(command, env={"A_KEY": value}, text=True)
    assert "[masked $A_KEY]" in masked({"A_KEY": value}, printed.replace("A_KEY=", "name: "))


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("A_KEY={}", "django-a8$x(k2&q0;w9"),
        ("export A_KEY={}", "Xy7$kq99z"),
        (".env:3:A_KEY={}", "Xy7$kq99z"),
        ("A_KEY={}", "Summer(2024)"),
        ("+A_KEY='{}'", "summer(time)"),
        ("+A_KEY={}", "zzz111yyy222"),
        ("A_KEY={} make", "a,b1234567"),
        ("A_KEY={}; make", "zzz111yyy222"),
        ('"Env": ["A_KEY={}", "B=1"]', "zzz111yyy222"),
        ('declare -x A_KEY="{}"', "Xy7\\$kq99z"),
    ],
)
def test_an_assignment_in_output_is_masked(form, value):
    assert masked({}, f"a\n{form.format(value)}\nb") == f"a\n{form.format('[masked $A_KEY]')}\nb"


@pytest.mark.parametrize(
    "line",
    [
        "A_KEY=$OTHER_KEY",
        "A_KEY=$(cat key.txt)",
        'A_KEY=os.environ["A"]',
        "A_KEY=<your key>",
        "A_KEY=true",
        'if line.startswith("A_KEY=") and mode == "strict":',
        "dict(A_KEY=api_key,timeout=30)",
    ],
)
def test_an_assignment_of_no_literal_secret_stays(line):
    assert masked({}, line) == line


@pytest.mark.parametrize(
    ("command", "value"),
    [
        ('grep -q "^A_KEY=" .env || export A_KEY="hunter2hunter2"', "hunter2hunter2"),
        ("export A_KEY='xk[mQ2vL7pz]'", "xk[mQ2vL7pz]"),
        ('export A_KEY="pa\\$\\$w0rd99"', "pa$$w0rd99"),
    ],
)
def test_a_command_teaches_its_secret_and_nothing_else(command, value):
    masker = Masker()
    masker.learn_from(command)
    assert masker.mask(f"{value} .env || export") == "[masked $A_KEY] .env || export"


def test_a_long_piece_of_a_value_is_masked():
    assert masked(ENV, f"<{SECRET[3:20]}>") == f"<{LABEL}>"


async def test_each_line_of_a_value_is_masked(tmp_path):
    output = new_output(
        tmp_path, "first-Zq81Lm\r\nsecond-Xw04\r\n", env={"A_KEY": "first-Zq81Lm\nsecond-Xw04\n"}
    )
    assert await shown(output) == ["[masked $A_KEY]"] * 2


async def test_an_unfinished_line_hides_the_start_of_a_value(tmp_path):
    output = new_output(tmp_path, f"key {SECRET[:9]}", env=ENV)
    assert await shown(output) == [f"key {LABEL}"]
    assert output.glance().rows[0] == f"key {LABEL}"
    with output.screen() as screen:
        assert "".join(run.text for run in screen.frame().rows[0]).strip() == f"key {LABEL}"


async def test_a_value_that_wraps_on_a_full_screen_is_masked(tmp_path):
    output = new_output(tmp_path, f"\x1b[?1049h\x1b[1;110H\x1b[7m{SECRET}\x1b[0m end", env=ENV)
    screen = await read(output)
    assert [row.strip() for row in screen.text.splitlines()] == [LABEL, "end"]
    assert screen.highlighted == (LABEL,)


async def test_a_value_that_the_other_pipe_interrupts_is_masked(tmp_path):
    output = new_output(tmp_path, SECRET[:12], size=None, env=ENV)
    write(output, "noise\n", 1)
    write(output, SECRET[12:] + "\n")
    assert await shown(output) == ["noise", LABEL]


async def test_a_pattern_cannot_probe_a_value(tmp_path):
    output = new_output(tmp_path, f"key {SECRET}\n", size=None, env=ENV)
    assert hits(await grep(output, "key sk-Z")) == []
    assert hits(await grep(output, "key .masked")) == [(1, f"key {LABEL}")]
    assert await output.watch(Pattern("key sk-Z"), 0).matches(1) == ([], 0)
    assert await output.watch(Pattern("key"), 0).matches(1) == ([f"key {LABEL}"], 1)
