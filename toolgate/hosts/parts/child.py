"""The Python child of every extension. It answers each line on stdin with one on stdout."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.hosts.parts.extension import Extension
from toolgate.hosts.parts.messages import VERSION, Answer, Question, Start
from toolgate.store import paths


class Decider(Protocol):
    """What makes the decisions for one host's extension."""

    def answer(self, question: Question) -> Answer: ...

    def save(self) -> None:
        """Record the host's tools, so that the commands know them."""

    def close(self) -> None: ...


def serve(make_decider: Callable[[Start], Decider], extension: Extension) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the host; we end with stdin
    os.set_blocking(0, True)
    lines = sys.stdin.buffer
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not be taken for an answer

    first = lines.readline()
    if msgspec.json.decode(first or b"{}").get("version") != VERSION:
        sys.exit("The extension is from another version of toolgate.")
    start = msgspec.json.decode(first, type=Start)
    paths.pin(start.folders)
    decider, decoder = make_decider(start), msgspec.json.Decoder(Question)
    gc.freeze()
    refreshed = False
    try:
        for line in lines:
            question = decoder.decode(line)
            answers.write(msgspec.json.encode(decider.answer(question)) + b"\n")
            answers.flush()
            if question.event in ("request", "save"):  # the host now waits for the model
                decider.save()
                if not refreshed:
                    refreshed = True
                    with suppress(ToolgateError):  # the installed copy goes on working
                        extension.refresh()
    finally:
        decider.close()
