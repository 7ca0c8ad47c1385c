import pytest

from tests import node
from tests.hosts.agents import AGENTS
from tests.hosts.in_place import ClaudeInPlace, OpencodeInPlace, server_at_a_url


@pytest.fixture(params=AGENTS)
def agent(request, user):
    return AGENTS[request.param](user)


@pytest.fixture(scope="session")
def url():
    with server_at_a_url() as url:
        yield url


@pytest.fixture(params=[ClaudeInPlace, OpencodeInPlace], ids=lambda host: host.name)
def bare(request, user):
    """A host that an extension gates, with no server."""
    return request.param(user)


@pytest.fixture
def furnished(bare, user, servers, url):
    user.env = node.environment(user)
    bare.furnish(servers, url)
    return bare


@pytest.fixture
def claude(user):
    """A Claude Code that is connected, with no server."""
    claude = ClaudeInPlace(user)
    claude.configure({})
    claude.connect()
    return claude
