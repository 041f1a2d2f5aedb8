import functools
import hashlib
import http.server
import io
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image

from jfsl import InputError, load_data
from jfsl.data import _omniglot

CHARACTERS = {
    "images_background": ["Greek/character01", "Hebrew/character01"],
    "images_evaluation": ["Gurmukhi/character41", "Gurmukhi/character42", "Tibetan/character01"],
}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback with a tiny Omniglot in upstream's layout. Gives its folder."""
    (folder := tmp_path / "mirror").mkdir()
    drawing, png, checksums = Image.new("1", (105, 105), 1), io.BytesIO(), {}
    drawing.paste(0, (0, 0, 30, 105))
    drawing.save(png, "PNG")
    for name, characters in CHARACTERS.items():
        with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
            for character in characters:
                archive.writestr(f"{name}/{character}/0001_01.png", png.getvalue())
        checksums[name] = "md5:" + hashlib.md5((folder / f"{name}.zip").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(_omniglot, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(_omniglot, "ARCHIVES", checksums)
        yield folder
        server.shutdown()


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
    assert {path.name for path in (tmp_path / "data/omniglot").iterdir()} <= {".lock"}
    archive.write_bytes(good)
    assert len(load_data("omniglot").classes) == 20


def test_glyphs_are_distinct_inked_and_repeatable():
    glyphs = load_data("glyphs")
    assert np.bincount(glyphs.y).min() >= 20 and min(map(len, glyphs.splits)) >= 20
    assert len({image.tobytes() for image in glyphs.x}) == len(glyphs)
    assert glyphs.x.max((1, 2, 3)).min() > 100
    assert load_data("glyphs").fingerprint() == glyphs.fingerprint()
