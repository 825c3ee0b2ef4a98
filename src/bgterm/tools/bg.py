"""The `bg` tools: fixed result lines and bounds, over the same session."""

from collections.abc import Sequence
from typing import Any

from bgterm.caller import Caller
from bgterm.output.text import plain
from bgterm.output.views import Budget, Cut, Gap, Stream
from bgterm.results import Info, Notice, State, Stopped, Topic
from bgterm.session.session import Session
from bgterm.settings import KIB
from bgterm.terminal.terminal import Terminal
from bgterm.tools.answer import Answer, Reach
from bgterm.tools.definitions import BgKill, BgStart, BgStatus
from bgterm.tools.framing import frame, unframed
from bgterm.tools.wording import (
    LEFTOVERS_STOPPED,
    duration,
    processes,
    quoted,
    size,
    state,
    stop_remarks,
    twins,
)

Bounds = dict[Stream, Budget]

STATUS: Bounds = {"stdout": Budget(16 * KIB, 400), "stderr": Budget(8 * KIB, 200)}
RESULT: Bounds = {"stdout": Budget(8 * KIB, 40), "stderr": Budget(4 * KIB, 20)}
NO_TERMINALS = "No background terminals."
KILL_ABORTED = "The kill wait was aborted; termination continues in the background."


async def start(session: Session, asked: BgStart, caller: Caller, reach: Reach) -> Answer:
    # The answer shows no output and no ending, so it must not count as having shown them.
    unseen = caller.branch()
    started = await session.start(
        asked.command, title=asked.title, working_dir=asked.working_dir, pty=False, wait_ms=0, caller=unseen
    )
    unseen.undo()
    info = started.terminal
    arrives = (
        "is delivered when it ends" if reach is Reach.PUSH else "comes with the first answer after it ends"
    )
    lines = [
        f"Started background terminal {_name(info)} (pid {info.pid or '?'}, {plain(info.cwd)}).",
        f'Its result {arrives}. Look with bg_status id="{info.id}"; stop with bg_kill ids=["{info.id}"].',
        *twins(started),
    ]
    details = {"id": info.id, "title": info.title, "cwd": info.cwd, "pid": info.pid}
    return Answer("\n".join(lines), (info,), details)


async def status(session: Session, asked: BgStatus, caller: Caller) -> Answer:
    reporter = session.roster.find(asked.id)
    terminal = reporter.terminal
    with terminal.attended():
        terminal.refresh()
        info = reporter.saw_state(caller)
        text = "\n".join([_describe(terminal, info), *await _sections(terminal, info, STATUS)])
    return Answer(text, (info,), _facts(info, "id", "status", "pid", "exitCode", "signal"))


def listing(session: Session) -> Answer:
    pairs = [(terminal, terminal.info()) for terminal in session.terminals()]
    text = "\n".join(_describe(*pair) for pair in pairs) or NO_TERMINALS
    details = {"terminals": [_facts(info, "id", "title", "status", "pid") for _, info in pairs]}
    return Answer(text, tuple(info for _, info in pairs), details)


async def kill(session: Session, asked: BgKill, caller: Caller) -> Answer:
    outcomes = await session.stop(*asked.ids, caller=caller)
    results = [
        _facts(each.terminal, "id", "title", "status") | {"killed": _killed(each)} for each in outcomes
    ]
    return Answer(
        "\n".join(_kill_line(each) + stop_remarks(each) for each in outcomes), outcomes, {"results": results}
    )


async def results(session: Session, notices: Sequence[Notice], most_bytes: int | None) -> Answer:
    bounds = RESULT
    if most_bytes is not None and notices:
        room = max(most_bytes // len(notices) - 900, 300)
        bounds = {
            stream: Budget(min(most.bytes, room * share // 3), most.lines)
            for (stream, most), share in zip(RESULT.items(), (2, 1), strict=True)
        }
    texts = []
    for notice in notices:
        info = notice.terminal
        if notice.topic is not Topic.ENDED:
            remark = f" {LEFTOVERS_STOPPED}" * (notice.topic is Topic.LEFTOVERS_STOPPED)
            texts.append(f"Background terminal {_name(info)} is {state(info)}.{remark}")
            continue
        verb = "was killed" if info.state is State.KILLED else "exited"
        lines = [f"Background terminal {_name(info)} {verb} ({info.ending}) after {duration(info.seconds)}."]
        if reporter := session.roster.get(info.id):
            with reporter.terminal.attended():
                lines += await _sections(reporter.terminal, info, bounds)
        elif notice.output:
            lines += ["output:", frame(unframed(notice.output))]
        texts.append("\n".join(lines))
    facts = [_facts(notice.terminal, "id", "title", "status", "exitCode", "signal") for notice in notices]
    return Answer(
        "\n\n".join(texts), None, facts[0] if len(facts) == 1 else {"results": facts}, tuple(notices)
    )


def _name(info: Info) -> str:
    return f"{info.id} {quoted(info.title)}"


def _facts(info: Info, *names: str) -> dict[str, Any]:
    facts = {"id": info.id, "title": info.title, "status": info.state.value, "pid": info.pid}
    facts |= {"exitCode": info.exit_code, "signal": info.signal}
    return {name: facts[name] for name in names if facts[name] is not None}


def _total(terminal: Terminal, stream: Stream) -> int:
    """The person can start a PTY in this session, and its one stream counts as stdout."""
    return 0 if terminal.pty and stream == "stderr" else terminal.output.total(stream)


def _describe(terminal: Terminal, info: Info) -> str:
    ending = "exit -" if info.state is State.RUNNING else info.ending
    sizes = f"stdout {size(_total(terminal, 'stdout'))}, stderr {size(_total(terminal, 'stderr'))}"
    facts = f"pid {info.pid or '?'}, {duration(info.seconds)}, {ending}, {plain(info.cwd)}, {sizes}"
    return f"{info.id} [{info.state}] {quoted(info.title)} ({facts})"


async def _sections(terminal: Terminal, info: Info, bounds: Bounds) -> list[str]:
    output = terminal.output
    errors = [plain(error) for error in (info.error, output.problem) if error]
    lines = [f"Error: {'; '.join(errors)}"] if errors else []
    if info.left_running:
        lines.append(f"It left running: {processes(info.left_running)}. bg_kill stops them.")
    for stream, budget in bounds.items():
        total = _total(terminal, stream)
        if not total:
            lines.append(f"{stream}: (empty)")
            continue
        tail = await output.tail(budget, stream=stream)
        missing = 0
        shown = unframed(tail)
        for part in tail.parts:
            if not isinstance(part, Cut | Gap):
                break
            missing += part.bytes
            del shown[0]
        missing += sum(omitted[1] for part in tail.parts if (omitted := getattr(part, "omitted", None)))
        lines += [f"{stream}:", frame(shown)]
        if missing:
            where = f"Full log: {path}" if (path := output.path(stream)) else "Full output in the /ps viewer"
            kept = size(max(total - missing, 0))
            lines.append(f"[{stream} truncated: showing last {kept} of {size(total)}. {where}]")
    return lines


def _killed(outcome: Stopped) -> bool:
    return outcome.was_running and outcome.terminal.state is State.KILLED


def _kill_line(outcome: Stopped) -> str:
    info = outcome.terminal
    name = _name(info)
    if _killed(outcome):
        return f"Killed {name} ({info.ending})."
    if info.state is State.RUNNING:
        return f"{name} is still running."
    if outcome.was_running:
        return f"{name} exited on its own before the kill landed ({info.ending})."
    return f"{name} was already {info.state} ({info.ending})."
