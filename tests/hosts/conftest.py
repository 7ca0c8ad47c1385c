import pytest

from tests.hosts.agents import AGENTS


@pytest.fixture(params=AGENTS)
def agent(request, user):
    return AGENTS[request.param](user)
