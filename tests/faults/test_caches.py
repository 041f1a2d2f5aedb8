"""A cache of vectors or of compiled programs is only a short cut: nothing that befalls it changes an answer."""

import contextlib
import os
import random
import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from jfsl.pretrained import _cache
from tests.faults.machine import contents, full_disk, read_only, start, status

WIDTH = 24


def some_vectors(first, count=200):
    keys = _cache.keys("model", (str(i).encode() for i in range(first, first + count)))
    return dict(zip(keys, np.random.default_rng(first).normal(size=(count, WIDTH)).astype(np.float32), strict=True))


def held(vectors):
    """How many the cache has. None may be wrong."""
    found = _cache.read(list(vectors), WIDTH)
    assert all((found[key] == vectors[key]).all() for key in found)
    return len(found)


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.delenv("JFSL_CACHE_MB", raising=False)
    _cache.write(some_vectors(0))
    return tmp_path / "cache/embeddings.sqlite"


def test_damage_anywhere_gives_no_wrong_vector_and_heals(database):
    whole, vectors, rng = database.read_bytes(), some_vectors(0), random.Random(0)
    schema = range(whole.index(b"indexby_age"), 4096)
    for place in [*range(0, 120, 2), *rng.sample(schema, 40), *rng.sample(range(len(whole)), 60)]:
        size = rng.choice([1, 1, 8, 900])
        database.write_bytes(whole[:place] + rng.choice([rng.randbytes(size) + whole[place + size :]] * 4 + [b""]))
        for _ in range(2):
            held(vectors)
            _cache.write(vectors)
        assert held(vectors) == len(vectors), place


def test_a_full_disk_keeps_what_the_cache_has(database):
    with full_disk(database.stat().st_size):
        _cache.write(some_vectors(200))
        assert held(some_vectors(0)) == 200
    assert not held(some_vectors(200))
    _cache.write(some_vectors(200))
    assert held(some_vectors(0) | some_vectors(200)) == 400


def test_a_read_only_cache_still_serves(database, monkeypatch):
    before, connect = contents(database.parent), sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **more: connect(f"{path.as_uri()}?mode=ro", uri=True, **more))
    with read_only(database.parent):
        _cache.write(some_vectors(200))
        assert held(some_vectors(0) | some_vectors(200)) == 200
    assert contents(database.parent) == before


def test_a_cache_that_another_run_holds_is_passed_over_and_kept(database):
    with contextlib.closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert not held(some_vectors(0))
    assert held(some_vectors(0)) == 200


def test_more_vectors_are_read_at_once_than_sqlite_takes_parameters(database, monkeypatch):
    def usual(*arguments, connect=sqlite3.connect, **more):
        (opened := connect(*arguments, **more)).setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 32_766)
        return opened

    monkeypatch.setattr(sqlite3, "connect", usual)
    assert held(dict.fromkeys(_cache.keys("other", (i.to_bytes(4) for i in range(40_000)))) | some_vectors(0)) == 200


def fill(first):
    for start_at in range(first, first + 500, 100):
        _cache.write(vectors := some_vectors(start_at, 100))
        held(vectors)


def die_while_writing(room):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with full_disk(room):
        fill(1000)


def test_runs_at_once_and_a_killed_one_leave_a_sound_cache(database):
    assert status(start(die_while_writing, database.stat().st_size + 5000)) == -signal.SIGXFSZ
    assert [status(each) for each in [start(fill, first) for first in (1000, 2000, 3000)]] == [0] * 3
    assert held(some_vectors(0)) == 200 and sum(held(some_vectors(i, 100)) for i in range(1000, 3500, 100))
    with contextlib.closing(sqlite3.connect(database)) as opened:
        assert opened.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


# What every command does, around one small program. The argument is the room on the disk.
PROGRAM = """
import resource, sys
from jfsl.cli.startup import prepare
prepare()
import jax
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(jax.jit(lambda x: 2 * x + 1)(3))
"""


def begin(room=2**30):
    environment = {name: value for name, value in os.environ.items() if "COMPILATION_CACHE" not in name}
    command = [sys.executable, "-c", PROGRAM, str(room)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def answers(process):
    return process.communicate()[0] == "7\n" and not process.returncode


def test_compiled_programs_survive_a_full_disk_damage_and_runs_at_once(tmp_path):
    assert answers(begin(room=100))
    assert [path.stat().st_size for path in tmp_path.glob("cache/compiled/*/*-cache")] == [100]
    assert all(map(answers, [begin(), begin()]))
    assert min(path.stat().st_size for path in tmp_path.glob("cache/compiled/*/*-cache")) > 100


def test_compiled_programs_need_no_cache_folder(tmp_path):
    (tmp_path / "cache").touch()
    assert answers(begin())
