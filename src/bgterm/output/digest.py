"""What stands for output that does not fit: its first lines, its first errors and its tail."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from bgterm.output.passage import Passage, Source
from bgterm.output.reader import CHUNK
from bgterm.output.sheet import MARK_BYTES, cost, less
from bgterm.output.text import last_lines
from bgterm.output.views import Budget, Cut, Gap, Line, Part
from bgterm.settings import MIB

if TYPE_CHECKING:
    from bgterm.output.causes import CauseFinder

_MOST_CAUSES = 3
_SEARCHED_AFTER_SUCCESS = 4 * MIB
_OVERLAP = 16 * 1024
_MARK = Budget(MARK_BYTES, 1)
_AFTER_SUCCESS = Budget(1280, 16)
_TAIL_BESIDE_A_CAUSE = Budget(1280, 16)
_TERSE_OPENING_LINES = 3


async def digest(source: Source, start: int, budget: Budget, *, succeeded: bool, terse: bool) -> list[Part]:
    """If `terse`, the question is how the job ended, and less is shown of what does not answer it."""
    if terse and succeeded:
        budget = _smaller(budget, _AFTER_SUCCESS)
    width = budget.bytes // 10
    since = max(start, source.end - _SEARCHED_AFTER_SUCCESS) if succeeded else start
    causes = await _causes(source, since)
    gaps = _gaps(source, start, source.end)
    left = less(budget, cost([Cut(0, 0), *gaps]))

    opening = Budget(max(left.bytes // 6, width + 2 * MARK_BYTES), max(left.lines // 8, 2))
    opening = _smaller(opening, left)
    if terse:
        opening = _smaller(opening, Budget(opening.bytes, _TERSE_OPENING_LINES))
    passages = [await source.first(start, source.end, opening, width, CHUNK)]
    left = less(left, cost(passages[0].parts))

    for_tail = Budget(left.bytes // 3, left.lines // 3)
    for index, (begin, end, stream) in enumerate(causes):
        begin = max(begin, passages[-1].end)
        room = less(less(left, for_tail), _MARK)
        if begin >= end:
            continue
        if room.lines < (3 if index else 1) or room.bytes < (4 if index else 1) * MARK_BYTES:
            break
        passages += await _cause(source, stream, begin, end, room, width)
        left = less(budget, cost([*_assemble(source, passages), Cut(0, 0), *gaps]))

    if terse and causes:
        left = _smaller(left, _TAIL_BESIDE_A_CAUSE)
    if passages[-1].end < source.end:
        width = min(width, max(left.bytes - 2 * MARK_BYTES, 16))
        passages.append(await source.last(passages[-1].end, source.end, left, width, CHUNK))
    return _assemble(source, passages)


def _smaller(one: Budget, other: Budget) -> Budget:
    return Budget(min(one.bytes, other.bytes), min(one.lines, other.lines))


async def _cause(
    source: Source, stream: int, start: int, end: int, room: Budget, width: int
) -> list[Passage]:
    """An error's lines. Of too many, both ends stay: a traceback names its cause last, a compiler first."""
    own = source.only(stream)
    if source.between(start, end) > 2 * own.between(start, end):
        source = own
    for narrowed in (width, width // 4):
        whole = await source.passage(start, end, room, narrowed)
        if whole.fits:
            return [whole]
    room = less(room, _MARK)
    half = Budget(max(room.bytes // 2, narrowed + MARK_BYTES + 1), max(room.lines // 2, 1))
    head = await source.first(start, end, half, narrowed, CHUNK)
    tail = await source.last(head.end, end, less(room, cost(head.parts)), narrowed, CHUNK)
    return [head, tail]


async def _causes(source: Source, start: int) -> list[tuple[int, int, int]]:
    """The first errors as two cursors and a stream. Each stream is searched by itself."""
    log, found = source.log, []
    starts, ends = log.offsets(start), log.offsets(source.end)
    for stream in range(len(log.stores)) if source.stream is None else [source.stream]:
        finder = await _search(source, stream, starts[stream], ends[stream])
        for first, last in finder.ranges():
            found.append(
                (not finder.sure, log.cursor(stream, first + 1) - 1, log.cursor(stream, last), stream)
            )
    return sorted(cause[1:] for cause in sorted(found)[:_MOST_CAUSES])


async def _search(source: Source, stream: int, position: int, end: int) -> "CauseFinder":
    from bgterm.output.causes import CauseFinder  # Compiling its expressions would slow every start.

    finder = CauseFinder(_MOST_CAUSES)
    while position < end and not finder.done:
        await source.pacer.breathe()
        _, switch, alternate = source.log.stretch(position)
        if alternate:
            position = switch
            continue
        start, block = source.log.stores[stream].read(position, min(position + MIB, end, switch))
        if len(block) < MIB:
            finder.search(block, start, len(block))
            position = start + len(block)
        else:
            # Blocks overlap, so that an error has the lines before and after it in one of them.
            finder.search(block, start, MIB - _OVERLAP)
            position = start + max(last_lines(block, 0, MIB - 2 * _OVERLAP), MIB - 3 * _OVERLAP)
    return finder


def _assemble(source: Source, passages: list[Passage]) -> list[Part]:
    parts: list[Part] = []
    position = passages[0].start
    for passage in passages:
        parts += [*left_out(source, position, passage.start), *_with_cursors(passage)]
        position = passage.end
    return parts


def _with_cursors(passage: Passage) -> list[Part]:
    return [
        replace(part, cursor=passage.start) if isinstance(part, Line) and part.omitted else part
        for part in passage.parts
    ]


def left_out(source: Source, start: int, end: int) -> list[Part]:
    """The marks for a range that is not shown: a cut for what is kept, and a gap for what is not."""
    gaps = _gaps(source, start, end)
    kept = source.between(start, end) - sum(gap.bytes for gap in gaps)
    return [Cut(start, kept), *gaps] if kept > 0 else [*gaps]


def _gaps(source: Source, start: int, end: int) -> list[Gap]:
    ranges = zip(source.log.stores, source.log.offsets(start), source.log.offsets(end), strict=False)
    return [
        Gap(lost, store.problem or "")
        for stream, (store, first, last) in enumerate(ranges)
        if source.stream in (None, stream) and (lost := store.lost(first, last))
    ]
