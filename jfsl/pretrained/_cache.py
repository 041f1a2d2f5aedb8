"""Vectors kept between runs, by content, model and precision. The cache holds digests, never texts or pictures.

It is only ever a short cut: when it cannot be read or written, the vectors are computed.
"""

import contextlib
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from jfsl.errors import InputError
from jfsl.files import cache_folder

_LAYOUT = 1  # Raise it whenever the vector of an example changes.
_MEGABYTES = 1024
_SCHEMA = """
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL, written REAL NOT NULL);
CREATE INDEX IF NOT EXISTS by_age ON vectors (written);
"""
_USED = """
SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY written LIMIT 64)"


def _cap() -> float:
    setting = os.environ.get("JFSL_CACHE_MB") or _MEGABYTES
    try:
        return float(setting) * 2**20
    except ValueError:
        raise InputError(f"JFSL_CACHE_MB is {setting!r}, but must be a number of megabytes, or 0.") from None


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / "embeddings.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)  # Much of a text can be guessed from its vector.
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=2)) as database, database:
            database.executescript(_SCHEMA)
            yield database
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            path.unlink()
        raise


def keys(model: str, contents: Iterable[bytes]) -> list[bytes]:
    salt = hashlib.sha256(f"{_LAYOUT} {model}".encode(errors="replace")).digest()
    return [hashlib.sha256(salt + content).digest() for content in contents]


def read(wanted: Sequence[bytes], width: int) -> dict[bytes, np.ndarray]:
    """The vectors that the cache has."""
    rows = []
    if _cap() > 0:
        with contextlib.suppress(OSError, sqlite3.Error), _database() as database:
            query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(wanted))})"
            rows = database.execute(query, wanted).fetchall()
    return {key: np.frombuffer(vector, "<f4") for key, vector in rows if len(vector) == 4 * width}


def write(vectors: Mapping[bytes, np.ndarray]) -> None:
    """Add vectors, and drop the oldest while the cache is over its cap. Their space is used again."""
    if (cap := _cap()) <= 0:
        return
    rows = [(key, vector.astype("<f4").tobytes(), time.time()) for key, vector in vectors.items()]
    with contextlib.suppress(OSError, sqlite3.Error), _database() as database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        while database.execute(_USED).fetchone()[0] > cap and database.execute(_DROP_OLDEST).rowcount:
            pass
