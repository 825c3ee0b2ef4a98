import pytest
from support.agent import PATIENCE
from support.center import Person

from bgterm.process.job import Reading
from bgterm.terminal import passwords
from bgterm.ui import attached


@pytest.fixture
async def person(agent, monkeypatch):
    # Windows of time that a slow machine could miss.
    monkeypatch.setattr(attached, "_ARMED_SECONDS", PATIENCE)
    monkeypatch.setitem(passwords._PATIENCE, Reading.BUSY, PATIENCE)
    person = Person(agent.session)
    yield person
    person.center.close()
