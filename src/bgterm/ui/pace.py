"""When the control center may redraw: at most 20 times in any second, and after a key at once."""

_GAP = 1 / 17
_RESERVE = 2
"""Frames that output cannot use up, so that the answer to a key never waits behind a flood."""
_ANSWER_SECONDS = 0.25


class Pace:
    def __init__(self) -> None:
        self._paid_until = 0.0
        self._drawn_at = 0.0
        self._hurried_until = 0.0
        self._hurried_frames = 0

    def hurry(self, now: float) -> None:
        """A key came, so one of the next changes is probably its answer. The other may be the clock."""
        self._hurried_until, self._hurried_frames = now + _ANSWER_SECONDS, _RESERVE

    def delay(self, now: float) -> float:
        if now < self._hurried_until and self._hurried_frames > 0:
            return max(self._paid_until - _RESERVE * _GAP - now, 0)
        return max(self._paid_until - now, self._drawn_at + _GAP - now, 0)

    def drew(self, now: float, *, changed: bool) -> None:
        self._drawn_at = now
        if changed:
            self._paid_until = max(self._paid_until, now) + _GAP
            self._hurried_frames -= 1
