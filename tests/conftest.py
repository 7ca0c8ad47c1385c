import os

import psutil
import pytest
from hypothesis import settings

from tests.gateway.wire import Servers, Wire
from tests.user import User

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("quick")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a server or a deadline, so `-n auto` gives each core two workers."""
    return 2 * len(psutil.Process().cpu_affinity()) if psutil.LINUX else 2 * os.cpu_count()


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """Every test has a home folder of its own, in this process and in those that it starts."""
    user = User(tmp_path / "home")
    for name in list(os.environ):
        if name.startswith(
            ("XDG_", "TOOLGATE_", "PI_", "CLAUDE_", "CODEX_", "GEMINI_", "OPENCODE_", "KILO_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.chdir(user.home)
    return user


@pytest.fixture
def servers(user):
    return Servers(user)


@pytest.fixture
def gateway(user):
    """Starts gateways, and checks that each ends without a traceback."""
    started = []

    def start(*args, **options):
        started.append(Wire(user, *args, **options))
        return started[-1]

    yield start
    for wire in started:
        wire.close()
    assert not started or "Traceback" not in (user.home / "gateway.stderr").read_text()
