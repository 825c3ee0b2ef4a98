"""The one error that callers see."""


class BadCall(Exception):
    """A call was refused and changed nothing. The message names the cause and the way out."""
