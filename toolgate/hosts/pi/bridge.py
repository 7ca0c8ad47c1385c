"""The extension's child process. It answers each line on stdin with one on stdout."""

import os
import signal
import sys

import msgspec

from toolgate.hosts.pi.gate import Gate
from toolgate.hosts.pi.messages import VERSION, Question, Start


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is pi's; the end of stdin is ours
    lines = sys.stdin.buffer
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not be taken for an answer

    first = lines.readline()
    if msgspec.json.decode(first or b"{}").get("version") != VERSION:
        sys.exit("The extension is from another version of toolgate.")
    gate = Gate(msgspec.json.decode(first, type=Start))
    decoder = msgspec.json.Decoder(Question)
    try:
        for line in lines:
            question = decoder.decode(line)
            answers.write(msgspec.json.encode(gate.answer(question)) + b"\n")
            answers.flush()
            if question.event == "request":  # pi now waits for the model, not for this process
                gate.save()
    finally:
        gate.close()


if __name__ == "__main__":
    main()
