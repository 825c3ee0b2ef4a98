"""What a key asks for that its own view cannot do."""

from enum import StrEnum


class Intent(StrEnum):
    OPEN = "open"
    BACK = "back"
    STOP = "stop"
    CLOSE = "close"
    NEXT_SESSION = "next"
    PREVIOUS_SESSION = "previous"
