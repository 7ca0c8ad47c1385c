"""Search by meaning, with a small embedding model that the user fetches once.

The model runs in a child process: loading it in a thread would hold up replies, since that
keeps the interpreter's lock, and it can't crash the gate from there.
"""

import os
import re
import sys
import threading
from array import array
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from typing import Any

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.text import one_line, printable
from toolgate.core.tools.tool import Tool
from toolgate.store import paths

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS = "onnx/model_quantized.onnx"
_FILES = ("config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json")

BATCH = 16  # the child outlives its parent by one batch at most
DESCRIPTION = 200
QUERY_SECONDS = 1
LOAD_SECONDS = 120

_NO_EXTRA = "Semantic search needs the semantic extra: install toolgate again with [semantic]."
_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[_-]+")


def model_dir() -> Path:
    return paths.data_dir() / "models" / MODEL.partition("/")[2]


def missing() -> str:
    """Say what keeps semantic search from working, and how to fix it. Empty if nothing does."""
    if not find_spec("fastembed"):
        return _NO_EXTRA
    if not all((model_dir() / name).is_file() for name in (*_FILES, WEIGHTS)):
        return "Semantic search needs its model: run `toolgate search --fetch-model`."
    return ""


def fetch_model() -> None:
    """Download the model, with progress bars on a terminal. Nothing else ever downloads it."""
    if not find_spec("fastembed"):
        raise ToolgateError(_NO_EXTRA)
    from huggingface_hub import hf_hub_download

    try:
        for name in (*_FILES, WEIGHTS):
            hf_hub_download(
                MODEL, name, revision=REVISION, local_dir=model_dir(), force_download=True
            )
    except Exception as error:  # the client passes on those of its HTTP library
        raise ToolgateError(f"Can't fetch {MODEL}: {error.__cause__ or error}") from None


class Semantic:
    """The embedding model in its child process, which implements `Meaning` for the search.

    `problem` says why the model has stopped for good.
    """

    def __init__(self) -> None:
        self._reset()
        # Two processes on one pipe would read each other's answers.
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.problem = ""
        self._child: Any = None
        self._rows: dict[tuple[str, str], int] = {}  # where the child holds each tool's vector
        self._last: tuple[Sequence[Tool], list[int]] = ([], [])
        self._talking = threading.Lock()
        self._learning = threading.Lock()

    def prepare(self, tools: Sequence[Tool]) -> None:
        if not self.problem and tools != self._last[0]:
            threading.Thread(target=self.learn, args=[tools], daemon=True).start()

    def learn(self, tools: Sequence[Tool]) -> None:
        """Embed the tools that the model doesn't know yet, and wait until that is done."""
        if self._find(tools) is not None or missing():  # the user may yet fetch the model
            return
        with self._learning:
            new = [texts for texts in dict.fromkeys(map(_texts, tools)) if texts not in self._rows]
            for start in range(0, len(new), BATCH):
                batch = new[start : start + BATCH]
                if self._ask(batch, LOAD_SECONDS) is None:
                    return
                self._rows |= {texts: len(self._rows) + at for at, texts in enumerate(batch)}
        self._find(tools)

    def closeness(self, query: str, tools: Sequence[Tool]) -> Sequence[float]:
        if self._learning.locked():
            return ()
        if not (rows := self._find(tools)):
            self.prepare(tools)
            return ()
        reply = self._ask(printable(query), QUERY_SECONDS)
        return list(map(array("f", reply).__getitem__, rows)) if reply else ()

    def _find(self, tools: Sequence[Tool]) -> list[int] | None:
        known, rows = self._last
        if tools != known:
            try:
                rows = [self._rows[_texts(tool)] for tool in tools]
            except KeyError:
                return None
            self._last = list(tools), rows
        return rows

    def _ask(self, request: object, seconds: float) -> bytes | None:
        """Ask the child. If it fails or stalls it is stopped, and search uses words alone."""
        if not self._talking.acquire(timeout=seconds):
            return None
        try:
            if self.problem:
                return None
            self._child = child = self._child or _start()
            child.stdin.write(msgspec.json.encode(request) + b"\n")
            child.stdin.flush()
            with DefaultSelector() as output:
                output.register(child.stdout, EVENT_READ)
                if not output.select(seconds):
                    raise TimeoutError
            return msgspec.json.decode(child.stdout.readline(), type=bytes)
        except (OSError, ValueError):
            self.problem = "The semantic model failed. Run `toolgate search --fetch-model` again."
            if self._child:
                self._child.kill()
                self._child.wait()
            return None
        finally:
            self._talking.release()


shared = cache(Semantic)


def wait_until_ready(tools: Sequence[Tool]) -> Semantic:
    """Wait until the shared model knows these tools, and return it. Raises if it can't run."""
    model = shared()
    model.learn(tools)
    if problem := missing() or model.problem:
        raise ToolgateError(problem)
    return model


def _start() -> Any:
    from subprocess import DEVNULL, PIPE, Popen

    vectors = paths.cache_dir() / f"vectors-1-{REVISION[:8]}.sqlite"
    # -P keeps the current folder, which may be anyone's repository, off the module path.
    command = [
        sys.executable,
        "-P",
        "-m",
        "toolgate.store.embedder",
        f"{model_dir()}",
        f"{vectors}",
    ]
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)


def _texts(tool: Tool) -> tuple[str, str]:
    """Return a tool's name in words, and what it does."""
    name = f"{tool.server} {tool.remote_name}" if tool.server else tool.name
    return _BREAK.sub(" ", name), one_line(tool.description, DESCRIPTION)
