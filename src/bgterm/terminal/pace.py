"""When the next look at a terminal is due: as output pauses, then ever less often, within a CPU budget."""

from msgspec import Struct

_SOONEST = 0.0005
_REPLY = 0.003
"""Output this soon after input is looked at straight away: a timer would take a millisecond."""
_PAUSE = 0.015
"""Output that has flowed for a while must pause this long before a look."""
_SAVINGS = 0.03
"""The CPU time that looks may spend in a burst."""
_LONGEST_DEBT = 15
"""However costly the looks were, new output gets one after this long."""


class _Gait(Struct, frozen=True):
    flowing: float
    """The time between looks while output never pauses."""
    growth: float
    """In a silence, the time to the next look as a multiple of the silence so far."""
    silent: tuple[float, float]
    """The bounds of the time between looks in a long silence."""
    silent_share: float
    share: float
    """The part of a core that looks may take, in a long silence and at most."""


_ATTENDED = _Gait(flowing=0.25, growth=1, silent=(0.04, 0.25), silent_share=0.005, share=0.01)
_UNATTENDED = _Gait(flowing=1, growth=3, silent=(2, 120), silent_share=0.0001, share=0.002)


class Pace:
    """Knows no clock: every method is told the time."""

    def __init__(self, now: float) -> None:
        self.active_at = now
        """The time of the latest input or output."""
        self._flowing_since = self._looked_at = self._unsettled_at = now
        self._input_at = self._cost = 0.0
        self._savings = _SAVINGS

    def on_output(self, now: float) -> None:
        if now - self.active_at > _PAUSE:
            self._flowing_since = now
        self.active_at = self._unsettled_at = now

    def on_input(self, now: float) -> None:
        self.active_at = self._input_at = self._flowing_since = now
        self.hurry(now)

    def hurry(self, now: float) -> None:
        self._savings = _SAVINGS
        self.unsettle(now)

    def unsettle(self, now: float) -> None:
        """Something changed without output, so the backing off starts over."""
        self._unsettled_at = now

    def on_look(self, now: float, cost: float, attended: bool) -> None:
        earned = (now - self._looked_at) * (_ATTENDED if attended else _UNATTENDED).share
        self._savings = max(min(self._savings + earned, _SAVINGS), 0) - cost
        self._looked_at, self._cost = now, cost

    def due(self, attended: bool) -> float:
        gait = _ATTENDED if attended else _UNATTENDED
        if self._unsettled_at > self._looked_at:
            pause = min(max((self.active_at - self._flowing_since) / 4, _SOONEST), _PAUSE)
            if self._input_at < self.active_at < self._input_at + _REPLY:
                pause = 0
            latest = max(self._looked_at, self._flowing_since) + gait.flowing
            due = min(self._unsettled_at + pause, latest)
        else:
            least, most = gait.silent
            longest = min(max(self._cost / gait.silent_share, least), most)
            silence = self._looked_at - self._unsettled_at
            due = self._looked_at + min(max(silence * gait.growth, _SOONEST), longest)
        debt = min(-self._savings / gait.share, gait.silent[1], _LONGEST_DEBT)
        return max(due, self._looked_at + debt)
