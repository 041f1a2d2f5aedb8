"""Input near or past a stated limit, or made to be slow, in a process with a cap on memory and time."""

import gzip
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jfsl
from jfsl.data import read_vectors
from jfsl.text import guarded

MEGABYTES, SECONDS = 400, 20  # beyond what the libraries take to start


def huge_png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)) + chunk(b"IDAT")


def refused(message, call, *arguments, **options):
    with pytest.raises(jfsl.InputError, match=message):
        call(*arguments, **options)


def under_a_cap(folder):
    import resource

    import jax
    import pandas as pd

    pd.Series(["a"]), jax.devices(), jfsl.fit, jfsl.evaluate, jfsl.train
    taken = 1024 * int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    resource.setrlimit(resource.RLIMIT_DATA, (taken + MEGABYTES * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2])) + SECONDS,) * 2)

    photos = jfsl.load_data(folder / "phone", queries=True).x
    assert photos.shape == (4, 84, 84, 1) and (photos == 200).all()
    for side in (22_361, 50_000):
        (folder / "huge.png").write_bytes(huge_png(side))
        refused(r"huge\.png.*exceeds the limit of 500,000,000", jfsl.load_data, folder / "huge.png", queries=True)
    refused("from 1 to 1,024", jfsl.Source, folder, image_size=100_000)

    (folder / "texts/a").mkdir(parents=True)
    with (folder / "texts/a/long.txt").open("wb") as file:
        file.truncate(2**31)
    refused("limit of 1,000,000 characters", jfsl.load_data, folder / "texts")
    (folder / "long.csv").write_text(f"text,label\n{'word ' * 10**6},a\n")
    refused("row 2: a text of 4,999,999 characters", jfsl.load_data, folder / "long.csv")

    many = np.arange(50_000)
    refused("limits are 10,000 classes", jfsl.fit, (many[:, None] / 7, many), progress=False)
    few = many[:, None] / 7, many % 2
    refused("too large.*at most 268,435,456", jfsl.evaluate, few, way=2, shot=10_000, query=10_000, progress=False)
    refused("too large.*at most 268,435,456", jfsl.train, few, way=2, train_way=10**6, progress=False)
    refused("from 1 to 100,000,000", jfsl.evaluate, few, way=2, episodes=10**12, progress=False)

    (folder / "a.vec.gz").write_bytes(gzip.compress(b"cat 1 2\n") + gzip.compress(b"a" * 2**20) * 2000)
    refused("line of more than a megabyte", read_vectors, folder / "a.vec.gz", ())

    label = "[" + "'a' " * 200
    (folder / "slow.csv").write_text(f"note,label\na{' ' * 900_000}b,{label}\n")
    assert jfsl.load_data(folder / "slow.csv").classes == (label.strip(),)
    assert guarded(f"-{'1' * 10**6}x").startswith("'-")


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_what_is_past_a_limit_is_refused_quickly_and_in_little_memory(tmp_path):
    (tmp_path / "phone").mkdir()
    Image.new("L", (16_320, 12_240), 200).save(tmp_path / "phone/0.JPG")  # 200 million pixels
    for number in range(1, 4):
        (tmp_path / f"phone/{number}.JPG").hardlink_to(tmp_path / "phone/0.JPG")
    command = [sys.executable, "-m", "tests.data.test_limits", str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2], timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]


if __name__ == "__main__":
    under_a_cap(Path(sys.argv[1]))
