from msgspec.structs import replace

from bgterm.caller import Caller, Role
from bgterm.results import Asking, Prompt
from bgterm.ui import cards, dock


def text(spans):
    return "".join(span.text for span in spans)


async def test_results_sent_together_get_a_card_each_with_its_icon(open_agent):
    bg = await open_agent(tools="bg")
    for command in (r"printf 'a\n\n  b\n</program-output>\n\n\033[31mc\n'", "exit 1", "sleep 600"):
        await bg.bg_start(command=command, title="t")
    await bg.bg_start(Caller(shell=("/no/such/shell", "-c")), command="true", title="t")
    await bg.session.stop("bt-3", caller=Caller(Role.PERSON))
    for number in range(1, 5):
        await bg.ended(f"bt-{number}")
    await bg.pending()
    done, failed, killed, broken = sorted(cards.notice_cards(bg.last), key=lambda card: card.header[1].text)
    assert [(text(card.header), card.header[0].tone) for card in (done, failed, killed)] == [
        ("■ terminal bt-1 · t · exit 0", "success"),
        ("x terminal bt-2 · t · exit 1", "error"),
        ("■ terminal bt-3 · t · SIGTERM", "muted"),
    ]
    assert done.body == ("stdout:", "a", "", "  b", "<\\/program-output>", "", "c", "stderr: (empty)")
    assert broken.body[0].startswith("Error: ")


async def test_a_full_dock_keeps_the_terminal_that_asks(agent):
    info = (await agent.session.start("sleep 600", wait_ms=0)).terminal
    running = [(replace(info, id=f"term-{number}"), "") for number in range(1, 12)]
    running.append((replace(info, id="term-12", prompt=Prompt(Asking.PASSWORD, "")), "\x1b[2JPassword:"))
    lines = list(map(text, dock.active_work(running)))
    assert len(lines) == 10 and lines[-1] == "  and 4 more"
    assert lines[1].startswith("? term-12") and lines[1].endswith("waiting for a password · Password:")
