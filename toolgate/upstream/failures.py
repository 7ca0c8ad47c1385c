"""Wording a server's failures, remembering them, and pausing between starts that fail."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint
from toolgate.protocol.peer import Failure, NeedsLogin
from toolgate.store import paths
from toolgate.store.server_catalogs import save_failure

if TYPE_CHECKING:
    from toolgate.upstream.log import Log

MAX_BACKOFF = 30.0


class ServerError(ToolgateError):
    """A server's failure. Its text names the server, the cause and the log."""

    needs_login = False


class Failures:
    """Reports one server's failures, and delays restarts. If `save` is false, it writes no file."""

    def __init__(self, endpoint: Endpoint, save: bool) -> None:
        self._endpoint, self._save = endpoint, save
        self._in_a_row, self._retry_at = 0, 0.0
        self.of_start: ServerError | None = None  # why it last failed to start

    def report(self, failure: Failure, log: "Log", lasting: bool = False) -> ServerError:
        """Log a failure, and return the error for it.

        `toolgate server list` shows a `lasting` failure until the server next starts.
        """
        text = f"Server {self._endpoint.label} {log.secrets.hide(str(failure)).rstrip('.')}."
        log.write(f"toolgate: {text}")
        error = ServerError(f"{text} Log: {paths.shown(log.path)}" if log.path else text)
        error.needs_login = isinstance(failure, NeedsLogin)
        if lasting:
            self._remember(str(error))
        return error

    def note_failed_start(self, failure: Failure, log: "Log") -> ServerError:
        self.of_start = self.report(failure, log, lasting=True)
        self._retry_at = time.monotonic() + min(2 ** min(self._in_a_row, 9) - 1, MAX_BACKOFF)
        self._in_a_row += 1
        return self.of_start

    def note_start(self) -> None:
        self.of_start, self._in_a_row = None, 0
        self._remember(None)

    def check_pause(self) -> None:
        """Raise the last start's failure while it is too soon to try again."""
        if self.of_start and time.monotonic() < self._retry_at:
            raise self.of_start.with_traceback(None)

    def _remember(self, text: str | None) -> None:
        if self._save:
            with suppress(ToolgateError):  # the failure has been reported in other ways too
                save_failure(self._endpoint, text)
