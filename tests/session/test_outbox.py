from bgterm.results import Topic
from bgterm.session.outbox import Letter, Outbox


def posted():
    rings = []
    outbox, letter = Outbox(lambda: rings.append(1)), Letter("term-1", Topic.ENDED)
    return outbox, letter, rings


def test_a_letter_is_kept_back_while_a_call_attends():
    outbox, letter, rings = posted()
    with outbox.attending(letter.subject):
        outbox.post(letter)
        assert (outbox.ready(), rings) == ([], [])
    assert (outbox.ready(), rings) == ([letter], [1])


def test_a_letter_claimed_before_it_is_posted_is_never_pending():
    outbox, letter, rings = posted()
    outbox.claim(letter)
    outbox.post(letter)
    assert (outbox.ready(), rings) == ([], [])


def test_a_letter_returns_only_when_every_claim_is_released():
    outbox, letter, _ = posted()
    outbox.post(letter)
    first, second = outbox.claim(letter), outbox.claim(letter)
    first()
    assert outbox.ready() == []
    second()
    assert outbox.ready() == [letter]


def test_a_withdrawn_letter_does_not_return():
    outbox, letter, _ = posted()
    outbox.post(letter)
    release = outbox.claim(letter)
    outbox.withdraw(letter)
    release()
    assert outbox.ready() == []
