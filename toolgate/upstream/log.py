"""A server's log: its output other than protocol messages, and its failures, without secrets."""

import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from toolgate.core.servers import Endpoint
from toolgate.core.text import one_line, printable
from toolgate.protocol.framing import Overlong
from toolgate.store import files, paths
from toolgate.upstream.secrets import Secrets

MAX_LINE = 64 * 1024
MAX_BYTES = files.MB  # A larger file is renamed to NAME.log.1, replacing the previous one.
_LINES_A_SECOND = 500


def log_file(endpoint: Endpoint) -> Path:
    return paths.state_dir() / "logs" / f"{endpoint.file_name}.log"


class Log:
    """One server's log file and its latest output. Without a path, no file is written."""

    def __init__(self, path: Path | None, secrets: Secrets) -> None:
        self.path, self.secrets = path, secrets
        self._last: deque[bytes] = deque(maxlen=40)
        self._second, self._written = 0, 0

    def note_output(self, line: bytes | Overlong) -> None:
        # Cutting a line short could leave half of a secret, which `hide` would miss.
        if isinstance(line, Overlong) or len(line) > MAX_LINE:
            line = b"(a line too long to log)"
        if not line.strip():
            return
        self._last.append(line)
        second = int(time.monotonic())
        self._second, self._written = second, self._written + 1 if second == self._second else 1
        if self._written <= _LINES_A_SECOND:
            self.write(line.decode(errors="replace"))
        elif self._written == _LINES_A_SECOND + 1:
            self.write("toolgate: too many lines at once; some are left out")

    def last_words(self) -> str:
        """Return the end of its output.

        Stack frames are left out, as they would crowd out the cause.
        """
        lines = [self.secrets.hide(line.decode(errors="replace")) for line in self._last]
        telling = [line for line in lines if not line[0].isspace() and len(line) > 2] or lines
        return " | ".join(one_line(line, 200) for line in telling[-3:])

    def write(self, text: str) -> None:
        if self.path is None:
            return
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} {printable(self.secrets.hide(text))}\n"
        with suppress(OSError):  # A log that can't be written must not stop the server.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            with open(os.open(self.path, flags, files.PRIVATE), "ab") as file:
                file.write(line.encode())
                if file.tell() > MAX_BYTES:
                    self.path.replace(self.path.with_suffix(".log.1"))
