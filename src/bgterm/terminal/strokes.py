"""From what a caller asked to write to the strokes that are typed, with the checks."""

from collections.abc import Sequence

from bgterm.errors import BadCall
from bgterm.settings import Settings
from bgterm.terminal.keys import ENTER, INTERRUPT, encode
from bgterm.terminal.terminal import Terminal


def strokes_for(
    terminal: Terminal, text: str, enter: bool, keys: Sequence[str], settings: Settings
) -> list[bytes]:
    id = terminal.id
    if not terminal.running:
        raise BadCall(
            f"{id} has ended ({terminal.info().ending}) and takes no input. Read it, or start another."
        )
    if isinstance(keys, str):
        raise BadCall(f"keys is a string. Give a list of names, such as [{keys[:20]!r}].")
    if len(keys) > settings.max_keys:
        raise BadCall(
            f"keys has {len(keys):,} names; the limit is {settings.max_keys:,}. Text goes in input."
        )
    typed, most = text.replace("\r\n", "\n").encode(errors="replace"), settings.max_write_bytes
    if len(typed) > most:
        raise BadCall(
            f"input has {len(typed):,} bytes; the limit is {most:,}. Send it in parts, or use a file."
        )
    strokes = [typed] * bool(typed) + [ENTER] * enter + [encode(key, terminal.output.modes) for key in keys]
    if not strokes:
        raise BadCall("There is nothing to write. Give input, press_enter or keys.")
    if set(strokes) == {INTERRUPT}:
        return strokes
    if not terminal.pty:
        raise BadCall(f"{id} runs on pipes and takes only the key ctrl+c. Start with pty: true to type.")
    if (unsent := terminal.unsent) and unsent + sum(map(len, strokes)) > most:
        raise BadCall(f"{id} has yet to read {unsent:,} bytes of earlier input. Wait, or stop it.")
    return strokes
