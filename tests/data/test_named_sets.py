import contextlib
import functools
import hashlib
import http.server
import io
import json
import shutil
import tarfile
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image

from jfsl import InputError, load_data
from jfsl.data import _cub, _download, _fewrel, _intents, _newsgroups, _omniglot
from tests.samples import write_csv

CHARACTERS = {
    "images_background": ["Greek/character01", "Hebrew/character01"],
    "images_evaluation": ["Gurmukhi/character41", "Gurmukhi/character42", "Tibetan/character01"],
}


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on loopback."""
    (folder := tmp_path / "mirror").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def checksum(path):
    return "md5:" + hashlib.md5(path.read_bytes()).hexdigest()


@pytest.fixture
def mirror(served, monkeypatch):
    """A tiny Omniglot in upstream's layout. Gives its folder."""
    folder, address = served
    drawing, png, checksums = Image.new("1", (105, 105), 1), io.BytesIO(), {}
    drawing.paste(0, (0, 0, 30, 105))
    drawing.save(png, "PNG")
    for name, characters in CHARACTERS.items():
        with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
            for character in characters:
                archive.writestr(f"{name}/{character}/0001_01.png", png.getvalue())
        checksums[name] = checksum(folder / f"{name}.zip")
    monkeypatch.setattr(_omniglot, "URL", address)
    monkeypatch.setattr(_omniglot, "ARCHIVES", checksums)
    return folder


def test_omniglot_is_downloaded_once_inverted_rotated_and_split(mirror, caplog):
    first = load_data("omniglot")
    for archive in mirror.iterdir():
        archive.unlink()
    assert load_data("omniglot").fingerprint() == first.fingerprint()
    assert "5 drawings, not Omniglot's 32,460" in caplog.text

    upright, turned = (first.select([f"Greek/character01{turn}"]).x[0, ..., 0] for turn in ("", "/rot090"))
    assert upright.shape == (28, 28) and (upright[:, :4] == 255).all() and not upright[:, 12:].any()
    np.testing.assert_array_equal(turned, np.rot90(upright))
    assert [part[::4] for part in first.splits] == [
        ("Greek/character01", "Gurmukhi/character41"),
        ("Hebrew/character01",),
        ("Gurmukhi/character42", "Tibetan/character01"),
    ]


@pytest.mark.parametrize("fault", ["error page", "half a file", "not found"])
def test_a_bad_download_is_refused_and_nothing_is_kept(mirror, tmp_path, fault):
    archive = mirror / "images_background.zip"
    good = archive.read_bytes()
    archive.write_bytes(b"<html>Sign in</html>" if fault == "error page" else good[: len(good) // 2])
    if fault == "not found":
        archive.unlink()
    with pytest.raises(InputError, match=r"wrong checksum|Cannot download"):
        load_data("omniglot")
    assert not (tmp_path / "data/omniglot").exists()
    archive.write_bytes(good)
    assert len(load_data("omniglot").classes) == 20


def test_a_download_that_was_killed_or_cut_off_is_made_anew(mirror, tmp_path, monkeypatch):
    (left := tmp_path / "data/omniglot/.partial/images_background/Half/character01").mkdir(parents=True)
    (left / "0001_01.png").write_bytes(b"half")
    with monkeypatch.context() as patch:
        patch.setattr(http.server.SimpleHTTPRequestHandler, "copyfile", lambda _, file, out: out.write(file.read(99)))
        with pytest.raises(InputError, match="Cannot download"):
            load_data("omniglot")
    assert len(load_data("omniglot").classes) == 20
    assert {path.name for path in (tmp_path / "data/omniglot").glob("*/")} == set(CHARACTERS)


@pytest.mark.parametrize("way", ["parent", "absolute", "link", "zip"])
def test_an_archive_cannot_write_outside_its_place(served, tmp_path, way):
    (folder, address), name = served, "set.zip" if way == "zip" else "set.tar"
    stray = {"absolute": str(tmp_path / "stray"), "link": "set/up/stray"}.get(way, "set/../../../stray")
    if way == "zip":
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("set/file", "")
            archive.writestr(stray, "")
    else:
        link = tarfile.TarInfo("set/up")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        with tarfile.open(folder / name, "w") as archive:
            for member in (tarfile.TarInfo("set/file"), *[link] * (way == "link"), tarfile.TarInfo(stray)):
                archive.addfile(member)
    with pytest.raises(InputError, match="is unsafe") if way in ("parent", "link") else contextlib.nullcontext():
        _download.fetch(address + name, checksum(folder / name), tmp_path / "data/name/set")
    assert not list(tmp_path.rglob("stray"))


def test_glyphs_are_distinct_inked_and_repeatable():
    glyphs = load_data("glyphs")
    assert np.bincount(glyphs.y).min() >= 20 and min(map(len, glyphs.splits)) >= 20
    assert len({image.tobytes() for image in glyphs.x}) == len(glyphs)
    assert glyphs.x.max((1, 2, 3)).min() > 100
    assert load_data("glyphs").fingerprint() == glyphs.fingerprint()


def test_banking77_has_its_class_split_and_its_files(served, monkeypatch):
    folder, address = served
    labels = [f"intent_{i:02}" for i in range(77)]
    files = {
        part: write_csv(folder / f"{part}.csv", text=[f"a {part} text"] * 77, category=labels)
        for part in ("train", "test")
    }
    monkeypatch.setattr(_intents, "BANKING_URL", address)
    monkeypatch.setattr(_intents, "BANKING_FILES", {part: checksum(file) for part, file in files.items()})
    dataset = load_data("banking77")
    assert [len(part) for part in dataset.splits] == [25, 25, 27]
    assert dataset.part("test").x.tolist() == ["a test text"] * 77


def test_clinc150_is_read_from_the_published_json_without_what_is_out_of_scope(served, monkeypatch):
    folder, address = served
    parts = {part: [[f"{part} {i}", f"intent_{i}"] for i in range(150)] for part in ("train", "val", "test")}
    (folder / "data_full.json").write_text(json.dumps(parts | {"oos_test": [["why", "oos"]]}))
    monkeypatch.setattr(_intents, "CLINC_URL", f"{address}data_full.json")
    monkeypatch.setattr(_intents, "CLINC_CHECKSUM", checksum(folder / "data_full.json"))
    dataset = load_data("clinc150")
    assert (
        [len(part) for part in dataset.splits] == [50] * 3 and len(dataset) == 450 and len(dataset.part("val")) == 150
    )


def test_cub_is_unpacked_and_split_by_class_number(served, image_folder, tmp_path, monkeypatch):
    folder, address = served
    shutil.copytree(image_folder, tmp_path / "CUB_200_2011/images")
    archive = folder / "CUB_200_2011.tgz"
    shutil.move(shutil.make_archive(tmp_path / "cub", "gztar", tmp_path, "CUB_200_2011"), archive)
    monkeypatch.setattr(_cub, "URL", address + archive.name)
    monkeypatch.setattr(_cub, "CHECKSUM", checksum(archive))
    dataset = load_data("cub")
    assert dataset.x.shape == (60, 16, 16, 3)
    assert dataset.splits[1:] == (("class1", "class5", "class9"), ("class3", "class7"))


def test_20news_keeps_sender_subject_and_body_and_no_header_that_names_the_group(served, tmp_path, monkeypatch):
    (folder, address), groups = served, ("alt.atheism", "comp.graphics", "rec.autos", "sci.med")
    for part in ("train", "test"):
        for group in groups:
            (path := tmp_path / f"posts/20news-bydate-{part}/{group}/101").parent.mkdir(parents=True)
            header = f"Newsgroups: {group}\nFrom: me\nSubject: café\nOrganization: {group} fans\n"
            path.write_text(f"{header}\nArchive-name: {group}/faq\nThe body.\n>Followup-To: {group}\n", "latin-1")
    shutil.move(shutil.make_archive(tmp_path / "news", "gztar", tmp_path / "posts"), folder / "5975967")
    monkeypatch.setattr(_newsgroups, "URL", f"{address}5975967")
    monkeypatch.setattr(_newsgroups, "CHECKSUM", checksum(folder / "5975967"))
    dataset = load_data("20news")
    assert set(dataset.x) == {"me\ncafé\n\nThe body."} and len(dataset.part("test")) == 4
    assert dataset.splits == (groups[2:], groups[1:2], groups[:1])


def test_fewrel_tags_its_entities_and_names_its_relations(served, monkeypatch):
    folder, address = served
    row = {"tokens": ["Emma", " ", "by", "Jane", "Austen"], "h": ["", "", [[0]]], "t": ["", "", [[3, 4], [0]]]}
    names = {"P1": ["one", ""], "P57": ["director", ""], "P86": ["composer", ""]}
    contents = names, {"P1": [row], "P57": [row]}, {"P86": [row]}
    for name, content in zip(_fewrel.FILES, contents, strict=True):
        (folder / name).write_text(json.dumps(content))
    monkeypatch.setattr(_fewrel, "URL", address)
    monkeypatch.setattr(_fewrel, "FILES", {name: checksum(folder / name) for name in _fewrel.FILES})
    dataset = load_data("fewrel")
    assert set(dataset.x) == {"<e1>Emma</e1> by <e2>Jane Austen</e2>"}
    assert dataset.splits == (("one",), ("director",), ("composer",))
