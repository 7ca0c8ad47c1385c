import pytest

from tests.pi.agent import REFERENCE, Setup


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """pi compiles packages into the temporary folder, which is slow enough to share."""
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture
def pi(user, compiled):
    """pi with no package, not yet connected."""
    setup = Setup(user)
    setup.env["TMPDIR"] = str(compiled)
    return setup


@pytest.fixture
def reference(pi):
    """pi with the four reference packages, connected."""
    pi.install(*REFERENCE)
    pi.connect()
    return pi
