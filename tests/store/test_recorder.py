"""Writing out the counts of sessions."""

import sys

import pytest

from toolgate.core.session.session import UsageEvent
from toolgate.store import usage
from toolgate.store.live import LivePolicy


def test_an_exit_just_after_a_write_does_not_repeat_it(monkeypatch):
    add = usage.add
    live = LivePolicy("claude", host="claude")
    live.close()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(usage, "add", lambda *given: sys.exit(add(*given)))  # as on SIGTERM
        live.session(set()).record(UsageEvent("call", "WebFetch"))
        live.close()
    live.close()
    assert usage.read_usage(host="claude").of("WebFetch").calls == 1
