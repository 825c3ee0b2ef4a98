"""What a person types at a password prompt reaches the program, and no log, answer or notice."""

from pathlib import Path

import pytest
from support.agent import GATE, open_gate, python, soon

from bgterm.results import Asking

SECRET = "wombat-42 é"
TELL = 'printf %s "$p" > got; echo "was $p."'
ASK = f"read -rsp 'Password: ' p; {TELL}"
RAW = """
import os, select, tty
tty.setcbreak(0); p = b''
os.write(1, b'Password: ')
while not p.endswith(b'\\n'):
    if select.select([0], [], [], {pause})[0]:
        p += os.read(0, 1)
        os.write(1, {echo})
    else:
        os.write(1, b'\\r\\x1b[K'); os.write(1, b'Password: ')
open('got', 'wb').write(p[:-1]); os.write(1, b'\\nwas ' + p[:-1] + b'.\\n')
"""
PROGRAMS = {
    "read": ASK,
    "getpass": python("import getpass; p = getpass.getpass(); open('got', 'w').write(p); print(f'was {p}.')"),
    "library": python(
        "from prompt_toolkit import prompt; p = prompt('Password: ', is_password=True)\n"
        "open('got', 'w').write(p); print(f'was {p}.')"
    ),
    "stars": python(RAW.format(pause=None, echo="b'*'")),
    "shows it": python(RAW.format(pause=None, echo="b''.join([p] * p.endswith(b'\\n'))")),
    "redraws": python(RAW.format(pause=0.001, echo="b''")),
}


async def assert_kept_secret(agent, person):
    screen = await person.sees("exit 0")
    assert Path("got").read_text() == SECRET
    notice = await agent.next_notice()
    assert "was [masked $PASSWORD]." in notice and "The user typed something" in notice
    log = Path(agent.session.list()[0].logs[0]).read_text()
    for text in (screen, notice, log, await agent.read_terminal(id="term-1")):
        assert "womb" not in text and "-42" not in text


@pytest.mark.parametrize("how", ["keys", "paste"])
@pytest.mark.parametrize("program", PROGRAMS)
async def test_a_password_that_is_printed_back_is_in_no_log_answer_or_notice(agent, person, program, how):
    await agent.session.start(PROGRAMS[program], title="login", pattern="Password:")
    await person.opens("Password:")
    await (person.type(SECRET) if how == "keys" else person.paste(SECRET))
    await person.sees("•" * len(SECRET))
    await person.type("\r")
    await assert_kept_secret(agent, person)


async def test_a_password_is_masked_in_a_shells_trace_in_json_and_in_a_url(agent, person):
    prints = python("import json, sys, urllib.parse as u; p = sys.argv[1]; print(json.dumps(p), u.quote(p))")
    await agent.session.start(f"read -rsp 'Password: ' p; set -x; {prints} \"$p\"", pattern="Password:")
    await person.opens()
    await person.type("wombat's \"é\r")
    await person.sees("exit 0")
    log = Path(agent.session.list()[0].logs[0]).read_text()
    assert log.count("[masked $PASSWORD]") == 3 and "wombat" not in log


async def test_a_corrected_password_is_masked_as_it_was_entered(agent, person):
    await agent.session.start(ASK, title="login", pattern="Password:")
    await person.opens()
    await person.type(f"wrong\x15{SECRET}éx\x7f\x7f\r")
    await assert_kept_secret(agent, person)


async def test_a_password_that_was_corrected_with_the_arrows_is_masked(agent, person):
    await agent.session.start(PROGRAMS["library"], title="login", pattern="Password:")
    await person.opens("Password:")
    await person.type(SECRET.replace("4", "")[1:])
    await person.press("left", "left", "left", "4", "home", "w", "enter")
    await assert_kept_secret(agent, person)


async def test_a_password_whose_prompt_has_expired_goes_nowhere(agent, person):
    expires = "until [ -e gate ]; do read -t 0.05 -r p; done"
    command = f"stty -echo; printf 'Password: '; {expires}; stty echo; read -p 'Next? ' p; echo \"got $p.\""
    await agent.session.start(command, title="login", pattern="Password:")
    await person.opens("Password:")
    await person.type("wom")
    open_gate()
    await person.sees("Next?")
    await person.type("bat-42\rkoala\r")
    await person.sees("exit 0")
    assert (await agent.session.text("term-1")).split() == ["Password:", "Next?", "koala", "got", "koala."]


async def test_leaving_the_view_drops_half_a_password(agent, person):
    await agent.session.start(ASK, title="login", pattern="Password:")
    await person.opens()
    await person.type("abandoned")
    await person.press("escape", "enter")
    await person.type(f"{SECRET}\r")
    await assert_kept_secret(agent, person)


@pytest.mark.parametrize("program", ["read", "getpass", "library"])
@pytest.mark.parametrize("early", [5, len(SECRET) + 1])
async def test_a_password_typed_before_its_prompt_is_not_echoed(agent, person, program, early, kernel_tells):
    await agent.session.start(f"{GATE}; {PROGRAMS[program]}", title="login", wait_ms=0)
    await person.opens()
    await person.type(f"{SECRET}\r"[:early])
    open_gate()
    await person.sees("Password:")
    await person.type(f"{SECRET}\r"[early:])
    await assert_kept_secret(agent, person)


async def test_a_name_and_a_password_can_be_pasted_together(agent, person, kernel_tells):
    await agent.session.start(f"read -p 'Name: ' name; sleep 0.1; {ASK}", title="login", pattern="Name:")
    await person.opens()
    await person.paste(f"admin\n{SECRET}\n")
    assert "Name: admin" in await person.sees("exit 0")
    await assert_kept_secret(agent, person)


async def test_a_password_printed_in_pieces_stays_out_of_what_the_model_reads(agent, person):
    command = f"read -rsp 'Password: ' p; printf %s ${{p:0:3}}; {GATE}; echo ${{p:3}}."
    await agent.session.start(command, title="login", pattern="Password:")
    await person.opens()
    await person.type("wombat\r")
    await person.sees("Password: wom")
    open_gate()
    assert "Password: [masked $PASSWORD]." in (await agent.session.wait("term-1")).text


async def test_other_typing_ahead_arrives_unmasked_and_ctrl_c_does_not_wait(agent, person):
    await agent.session.start(f'{GATE}; read p; echo "was $p."; sleep 600', title="ask", wait_ms=0)
    await person.opens()
    await person.type("koala\r")
    await person.sees("koala")
    open_gate()
    await person.sees("was koala.")
    await person.type("more\x03")
    await person.sees("SIGINT")


async def test_the_word_password_in_a_shell_command_is_no_prompt(agent, person, kernel_tells):
    terminal = (await agent.session.start("PS1='$ ' bash --norc", pattern=r"\$")).terminal
    await person.opens()
    for count, character in enumerate(line := "echo password: open", 1):
        await person.type(character)
        await person.sees(f"$ {line[:count]}".rstrip())
        asked = await soon(lambda: agent.session.roster.find(terminal.id).terminal.question)
        assert asked.prompt.kind is not Asking.PASSWORD
    await person.type("\r")
    await person.sees("\npassword: open\n$\n")
    await soon(lambda: agent.session.terminals()[0].question)
    await person.press("up", *["backspace"] * 5)
    await person.sees("$ echo password:\n")
    await person.type("x")
    await person.sees("$ echo password:x\n")
