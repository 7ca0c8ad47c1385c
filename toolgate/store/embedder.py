"""The child process that holds the embedding model. It ends when its input does.

Each line in is JSON: a list of [name, description] adds those tools, and a string is a query.
Each line out is the closeness of every tool so far, as base64 of 32-bit floats.
"""

import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import numpy as np
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from numpy.typing import NDArray

from toolgate.store.semantic import MODEL, WEIGHTS

Vectors = NDArray[np.float32]

DIMENSIONS = 384
NAME_SHARE = 0.3  # a name is lost in a long description, so it also counts by itself
UNRELATED = 0.15  # the cosine that texts on different subjects reach


class Embedder:
    """The embedding model, with the vectors of the tools that it has been given."""

    def __init__(self, folder: str, cache: Path) -> None:
        source = ModelSource(hf=MODEL)
        TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, source, DIMENSIONS, WEIGHTS)
        self._model = TextEmbedding(
            MODEL, folder, threads=1, specific_model_path=folder, local_files_only=True
        )
        self._cache = cache
        self._tools: list[Vectors] = []

    def add(self, tools: list[tuple[str, str]]) -> None:
        texts = [text for name, about in tools for text in (name, f"{name}: {about}")]
        vectors = self._cached(texts)
        self._tools.append(NAME_SHARE * vectors[::2] + (1 - NAME_SHARE) * vectors[1::2])

    def closeness(self, query: str) -> Vectors:
        if len(self._tools) > 1:
            self._tools = [np.concatenate(self._tools)]
        cosines = np.einsum("ij,j", self._tools[0], self._embed(query))
        found: Vectors = np.maximum(cosines - UNRELATED, 0) * _latin_share(query)
        return found

    def _embed(self, text: str) -> Vectors:
        # One at a time: a quantized model's vector for a text depends on the rest of its batch.
        return np.asarray(next(iter(self._model.embed(text))), np.float32)

    def _cached(self, texts: list[str]) -> Vectors:
        try:
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._cache)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                db.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
                marks = ",".join("?" * len(texts))
                found = dict(db.execute(f"SELECT * FROM vectors WHERE text IN ({marks})", texts))
                new = {text: self._embed(text).tobytes() for text in texts if text not in found}
                db.executemany("REPLACE INTO vectors VALUES (?, ?)", new.items())
            found |= new
            return np.stack([np.frombuffer(found[text], np.float32) for text in texts])
        except (OSError, sqlite3.Error):  # only a cache: do without, and start it afresh
            with suppress(OSError):
                self._cache.unlink()
            return np.stack([self._embed(text) for text in texts])


def _latin_share(query: str) -> float:
    """Return the share of a query that is in Latin letters.

    The model reads English, and finds all texts in another script alike.
    """
    letters = "".join(filter(str.isalpha, query)).encode()
    return sum(byte < 128 for byte in letters) / (len(letters) or 1)


def main() -> None:
    embedder = Embedder(sys.argv[1], Path(sys.argv[2]))
    for line in sys.stdin.buffer:
        request, reply = msgspec.json.decode(line), b""
        if isinstance(request, str):
            reply = embedder.closeness(request).tobytes()
        else:
            embedder.add(request)
        sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
