"""Named data sets and models from the hub, from a server on loopback."""

import hashlib
import io
import json
import shutil
import signal
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub as hub
import numpy as np
import pytest
from huggingface_hub import constants

from jfsl import InputError, pretrained
from jfsl.data._download import fetch
from jfsl.pretrained import _load
from tests.faults.machine import contents, full_disk, read_only, start, status

FILES = {"set/a.txt": b"first" * 9000, "set/inner/b.txt": b"second"}
NAME, COMMIT = "tiny/model", "a" * 40


def offer(server, name, body):
    server.pages[f"/{name}"] = body, {}
    return f"{server.address}/{name}", f"sha256:{hashlib.sha256(body).hexdigest()}"


@pytest.fixture
def archive(server, tmp_path):
    """The arguments of `fetch`."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as file:
        for name, data in FILES.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            file.addfile(member, io.BytesIO(data))
    return *offer(server, "set.tgz", packed.getvalue()), tmp_path / "data/name/set"


def unpacked(archive):
    return {name: data for name, data in contents(archive[2].parent).items() if name != ".set.json"}


def test_a_connection_that_breaks_keeps_nothing(server, archive, tmp_path):
    server.halfway = lambda path: False
    with pytest.raises(InputError, match=r"Cannot download .* Try again"):
        fetch(*archive)
    assert not (tmp_path / "data").exists()
    server.pages.clear()
    with pytest.raises(InputError, match="HTTP 404"):
        fetch(*archive)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_download_that_is_stopped_starts_anew(number, server, archive):
    reached, stopped = threading.Event(), threading.Event()
    server.halfway = lambda path: reached.set() or stopped.wait()
    process = start(fetch, *archive)
    assert reached.wait(600)
    process.kill() if number == signal.SIGKILL else process.terminate()
    assert status(process) == -number and not archive[2].exists()
    assert archive[2].parent.exists() == (number == signal.SIGKILL)
    stopped.set()
    fetch(*archive)
    assert unpacked(archive) == FILES


def test_a_second_run_waits_for_the_first_ones_download(server, archive, caplog):
    def until_the_other_waits(path):
        while "Waiting for another run" not in caplog.text:
            time.sleep(0.01)
        return True

    server.halfway = until_the_other_waits
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: fetch(*archive), range(2)))
    assert unpacked(archive) == FILES and len(server.asked) == 1


@pytest.mark.parametrize("fault", ["download", "unpacking", "read-only"])
def test_a_disk_that_takes_no_data_set_is_named(fault, archive, tmp_path):
    broken = read_only(tmp_path / "data") if fault == "read-only" else full_disk(10 if fault == "download" else 9000)
    with pytest.raises(InputError, match=r"cannot be kept in .*name .* set JFSL_DATA"), broken:
        fetch(*archive)
    assert not (tmp_path / "data").exists()
    fetch(*archive)
    with read_only(tmp_path / "data"):
        fetch(*archive)
    assert unpacked(archive) == FILES


@pytest.mark.parametrize("fault", ["cut", "gone"])
def test_a_data_set_that_is_damaged_later_is_refused_with_both_remedies(fault, archive):
    fetch(*archive)
    (archive[2] / "Thumbs.db").touch()
    fetch(*archive)
    path = archive[2] / "inner/b.txt"
    path.unlink() if fault == "gone" else path.write_bytes(b"sec")
    with pytest.raises(InputError, match=r"'set/inner/b\.txt'\. Remove .*set to download it anew, or .*\.set\.json"):
        fetch(*archive)
    if fault == "cut":
        archive[2].with_name(".set.json").unlink()
        fetch(*archive)
        assert path.read_bytes() == b"sec"
    shutil.rmtree(archive[2])
    fetch(*archive)
    assert unpacked(archive) == FILES


def test_one_changed_letter_in_a_downloaded_table_is_noticed(server, tmp_path):
    table = *offer(server, "train.csv", b"text,label\nrain,weather\n"), tmp_path / "data/train.csv"
    fetch(*table)
    table[2].write_bytes(b"text,label\nrain,leather\n")
    with pytest.raises(InputError, match="have changed since they were downloaded"):
        fetch(*table)


@pytest.fixture
def cache(server, tiny_models, tmp_path, monkeypatch):
    """The hub's cache, empty, with a hub that has one model."""
    listing = []
    for name, data in contents(tiny_models["cls-dense"]).items():
        digest = hashlib.sha256(data).hexdigest()
        listing.append({"type": "file", "path": name, "size": len(data), "oid": digest})
        for revision in ("main", COMMIT):
            server.pages[f"/{NAME}/resolve/{revision}/{name}"] = data, {"ETag": digest, "X-Repo-Commit": COMMIT}
    server.pages[f"/api/models/{NAME}/tree/{COMMIT}"] = json.dumps(listing).encode(), {}
    monkeypatch.setattr(constants, "ENDPOINT", server.address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):  # The environment may have set any.
        monkeypatch.setattr(constants, name, 600)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("huggingface_hub.file_download.time", type("Hasty", (), {"sleep": lambda seconds: None}))
    monkeypatch.setenv("JFSL_CACHE_MB", "0")
    return tmp_path / "hub"


def load(name=NAME):
    """As a new process would."""
    _load._open.cache_clear()
    return pretrained.load(name, precision="float32")


@pytest.fixture
def check(tiny_models):
    def same_as_the_original():
        model = load()
        assert contents(model.snapshot.folder) == contents(tiny_models["cls-dense"])
        np.testing.assert_array_equal(model.embed(["rain"]), load(tiny_models["cls-dense"]).embed(["rain"]))

    return same_as_the_original


@pytest.mark.parametrize("file", ["config.json", "sentence_bert_config.json", "model.safetensors"])
def test_a_broken_download_of_a_model_is_completed_later(file, cache, server, check):
    if file != "model.safetensors":  # Another library has been here, and has taken only what it needs.
        for name in ("model.safetensors", "tokenizer.json", "modules.json"):
            hub.hf_hub_download(NAME, name)
    server.halfway = lambda path: not path.endswith(f"/{file}")
    with pytest.raises(InputError, match="cannot be downloaded"):
        load()
    server.halfway = lambda path: True
    check()


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "2_Dense/model.safetensors"])
def test_a_cached_file_that_was_cut_or_removed_is_downloaded_again(file, cache, server, check, caplog):
    path = load().snapshot.folder / file
    path.write_bytes(path.read_bytes()[:99])
    server.asked.clear()
    check()
    assert "is damaged, and is downloaded again" in caplog.text and len(server.asked) == 1
    path.resolve().unlink()
    check()


def test_damaged_settings_are_named_with_a_remedy_that_works(cache, check):
    (load().snapshot.folder / "config.json").write_text("{")
    with pytest.raises(InputError, match=f"hf download {NAME} config.json --revision {COMMIT} --force-download"):
        load()
    hub.hf_hub_download(NAME, "config.json", revision=COMMIT, force_download=True)
    check()
    next(cache.glob("*/refs/main")).write_bytes(b"\xff\xfe")
    with pytest.raises(InputError, match=r"is damaged in .*hub"):
        load()


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_disk_that_takes_no_model_is_named(fault, cache, server, check):
    with pytest.raises(InputError, match=r"cannot be kept in .*hub .* HF_HUB_CACHE"):  # noqa: SIM117
        with full_disk(9000) if fault == "full" else read_only(cache):
            load()
    check()
    server.pages.clear()
    with read_only(cache):
        check()


def test_two_runs_download_a_model_at_once(cache, check):
    with ThreadPoolExecutor(2) as pool:
        assert [model.revision for model in pool.map(load, [NAME] * 2)] == [COMMIT] * 2
    check()


@pytest.mark.parametrize("name", ["a/b--c", "a/b..c", "../a/b", "a/b.git", "a/b/c", "plain"])
def test_a_name_that_the_hub_forbids_is_refused_without_asking_it(name, cache, server):
    with pytest.raises(InputError, match="neither a folder"):
        load(name)
    assert not server.asked
