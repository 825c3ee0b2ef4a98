import pytest
from support.center import Person


@pytest.fixture
async def person(agent):
    person = Person(agent.session)
    yield person
    person.center.close()
