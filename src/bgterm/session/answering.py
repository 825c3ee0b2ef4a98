"""Waiting on a terminal, then making the result and noting what it shows."""

from bgterm.caller import Caller, Role
from bgterm.output.patterns import Pattern
from bgterm.output.views import Budget
from bgterm.results import Reason, Result, State
from bgterm.session.reporter import Reporter, room_for_output
from bgterm.settings import Settings
from bgterm.terminal.terminal import Terminal
from bgterm.terminal.waiting import Scene, Wait, wait


async def answer(reporter: Reporter, asked: Wait, scene: Scene, caller: Caller, settings: Settings) -> Result:
    terminal = reporter.terminal
    reason, match = await wait(terminal, asked, scene)
    # The state is taken first: if the terminal ends during the read, a notice brings the rest.
    info = reporter.saw_state(caller)
    whole = Budget(room_for_output(settings.read_bytes, 0).bytes, settings.read_lines)
    if caller.role is Role.SCRIPT:
        # It costs the model nothing until the script has filtered it.
        whole = Budget(settings.ring_bytes, settings.ring_bytes)
    digest = room_for_output(settings.digest_bytes, settings.digest_lines)
    succeeded = info.state is State.DONE
    terse = reason is Reason.ENDED and asked.until == "exit" and caller.role is Role.MODEL
    output = await terminal.output.read(
        scene.cursor, whole, digest, stream=scene.stream, succeeded=succeeded, terse=terse
    )
    reporter.saw_output(caller, scene.cursor, output.cursor, scene.stream)
    listens = reason is Reason.LISTENING or info.left_running
    return Result(
        terminal=info,
        reason=reason,
        output=output,
        ports=terminal.ports() if listens else (),
        match=match,
        notified=await reporter.saw_matches(caller),
        wait_ms=asked.ms,
        clamped=asked.clamped,
        unmet=reason is Reason.ENDED and asked.seeks,
        unread=None if info.state is State.RUNNING else reporter.unread(caller.role),
        person_typed=reporter.saw_typing(caller),
    )


async def search(
    terminal: Terminal, asked: Wait, scene: Scene, grep: Pattern, cursor: int, settings: Settings
) -> Result:
    """A search shows too little to count as having seen anything."""
    reason, _ = await wait(terminal, asked, scene)
    info = terminal.info()
    budget = room_for_output(settings.digest_bytes, settings.read_lines)
    output = await terminal.output.grep(grep, budget, cursor=cursor, stream=scene.stream)
    ports = terminal.ports() if reason is Reason.LISTENING else ()
    return Result(
        terminal=info, reason=reason, output=output, ports=ports, wait_ms=asked.ms, clamped=asked.clamped
    )
