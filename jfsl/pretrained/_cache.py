"""Vectors kept between runs, by content, model and precision. The cache holds digests, never texts or pictures.

It is only ever a short cut: when it cannot be read or written, the vectors are computed.
"""

import contextlib
import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from jfsl.errors import InputError
from jfsl.files import cache_folder

_LAYOUT = 1  # Raise it whenever the vector of an example changes.
_MEGABYTES = 1024
# An error about a damaged schema quotes it, and may not be UTF-8.
_FAULTS = OSError, sqlite3.Error, UnicodeError
_DAMAGE = "SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"  # the last, for a table without our columns
_KEYS_AT_ONCE = 30_000  # SQLite takes 32,766 parameters.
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
    """A damaged one is removed. SQLite opens one that cannot be written for reading."""
    path = cache_folder() / "embeddings.sqlite"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # Much of a text can be guessed from its vector.
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=2)) as database, database:
            database.executescript(_SCHEMA)
            yield database
    except _FAULTS as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE) or isinstance(error, UnicodeError):
            path.unlink()
        raise


def _sealed(key: bytes, data: bytes) -> bytes:
    """With a checksum, since SQLite notices no damage inside a row."""
    return data + zlib.crc32(key + data).to_bytes(4)


def keys(model: str, contents: Iterable[bytes]) -> list[bytes]:
    salt = hashlib.sha256(f"{_LAYOUT} {model}".encode(errors="replace")).digest()
    return [hashlib.sha256(salt + content).digest() for content in contents]


def read(wanted: Sequence[bytes], width: int) -> dict[bytes, np.ndarray]:
    """The vectors that the cache has."""
    rows = []
    if _cap() > 0:
        with contextlib.suppress(*_FAULTS), _database() as database:
            for batch in (wanted[first : first + _KEYS_AT_ONCE] for first in range(0, len(wanted), _KEYS_AT_ONCE)):
                query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(batch))})"
                rows += database.execute(query, batch).fetchall()
    whole = ((key, data) for key, data in rows if type(key) is type(data) is bytes and len(data) == 4 * width + 4)
    return {key: np.frombuffer(data, "<f4", width) for key, data in whole if data == _sealed(key, data[:-4])}


def write(vectors: Mapping[bytes, np.ndarray]) -> None:
    """Add vectors, and drop the oldest while the cache is over its cap. Their space is used again."""
    if (cap := _cap()) <= 0:
        return
    rows = [(key, _sealed(key, vector.astype("<f4").tobytes()), time.time()) for key, vector in vectors.items()]
    with contextlib.suppress(*_FAULTS), _database() as database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        while database.execute(_USED).fetchone()[0] > cap and database.execute(_DROP_OLDEST).rowcount:
            pass
