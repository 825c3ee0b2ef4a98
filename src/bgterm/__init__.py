"""Background terminals for coding agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bgterm.errors import BadCall
    from bgterm.output.views import Excerpt
    from bgterm.results import Asking, Info, Notice, Reason, Result, State, Stopped, Topic
    from bgterm.session.session import Session
    from bgterm.settings import Settings

__version__ = "0.1.0"
__all__ = [
    "Asking",
    "BadCall",
    "Excerpt",
    "Info",
    "Notice",
    "Reason",
    "Result",
    "Session",
    "Settings",
    "State",
    "Stopped",
    "Topic",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        # Imported on demand, so that a shell command does not pay for the engine.
        if name not in __all__:
            raise AttributeError(f"module 'bgterm' has no attribute {name!r}")
        homes = {
            "BadCall": "errors",
            "Excerpt": "output.views",
            "Session": "session.session",
            "Settings": "settings",
        }
        return getattr(import_module(f"bgterm.{homes.get(name, 'results')}"), name)
