import dataclasses
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from jfsl import InputError, Source, load_data

ROWS, COLUMNS = np.mgrid[:24, :32]
GREY = (40 + 3 * ROWS + 4 * COLUMNS).astype(np.uint8)


def test_every_way_of_saving_a_picture_gives_the_same_pixels(tmp_path):
    (folder := tmp_path / "class").mkdir()
    picture, turned = Image.fromarray(GREY), Image.Exif()
    turned[0x0112] = 6
    for mode, suffix in [("L", "png"), ("RGB", "bmp"), ("P", "gif"), ("RGBA", "PNG"), ("LA", "tif"), ("CMYK", "jpg")]:
        picture.convert(mode).save(folder / f"{mode}.{suffix}", **({"quality": 98} if suffix == "jpg" else {}))
    Image.fromarray(GREY.astype(np.uint16) * 257).save(folder / "16-bit.png")
    picture.rotate(90, expand=True).save(folder / "turned.jpeg", exif=turned, quality=98)
    Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])).save(folder / "ink on nothing.png")
    x = load_data(tmp_path).x
    assert x.shape == (9, 24, 32, 3)
    assert np.abs(x.astype(int) - GREY[..., None]).max() <= 3


def test_hidden_files_and_clutter_change_nothing(image_folder, caplog):
    clean = load_data(image_folder)
    for name in (".DS_Store", "README.txt", "class0/._0.png", "class0/Thumbs.db", ".git/x.png", "__MACOSX/c/0.png"):
        (image_folder / name).parent.mkdir(parents=True, exist_ok=True)
        (image_folder / name).write_text("not a picture")
    assert load_data(image_folder).fingerprint() == clean.fingerprint()
    assert not caplog.text
    (image_folder / "class0/notes.txt").write_text("not a picture")
    assert load_data(image_folder).fingerprint() == clean.fingerprint()
    assert "class0/notes.txt" in caplog.text


def test_sizes(image_folder):
    assert load_data(image_folder).x.shape == (60, 16, 16, 3)
    assert load_data(Source(image_folder, image_size=20)).x.shape == (60, 20, 20, 3)
    Image.new("L", (300, 200)).save(image_folder / "class0/large.png")
    assert load_data(image_folder).x.shape == (61, 84, 84, 3)


def test_a_model_of_ink_reads_drawings_small_grey_and_inverted(image_folder):
    like = dataclasses.replace(load_data(image_folder).preprocessing, shape=(8, 8, 1), inverted=True)
    expected = 255 - np.asarray(Image.open(image_folder / "class0/0.png").convert("L").resize((8, 8), Image.LANCZOS))
    for data in (image_folder, load_data(image_folder)):
        np.testing.assert_array_equal(load_data(data, like=like).x[0, ..., 0], expected)


@pytest.mark.parametrize("name", ["cut.jpg", "text.png", "phone.heic"])
def test_an_unreadable_image_is_named(image_folder, name):
    path = image_folder / "class3" / name
    Image.effect_noise((200, 200), 50).save(path, "JPEG")
    path.write_bytes(path.read_bytes()[:4000] if name == "cut.jpg" else b"no picture")
    with pytest.raises(InputError, match=f"Cannot read the image .*class3.{name}"):
        load_data(image_folder)


def test_an_empty_class_is_named(image_folder):
    (image_folder / "unicorn").mkdir()
    with pytest.raises(InputError, match="no images in 'unicorn'"):
        load_data(image_folder)


def test_a_loose_image_has_no_label(image_folder):
    (image_folder / "class0/0.png").rename(image_folder / "loose.png")
    with pytest.raises(InputError, match=r"no label for 'loose\.png'"):
        load_data(image_folder)
    assert load_data(image_folder, labelled=False).labels[-1] == ""


def test_deeper_folders_need_a_class_depth(image_folder):
    with pytest.raises(InputError, match="--class-depth 2 for 'images/class0'"):
        load_data(image_folder.parent)
    assert load_data(Source(image_folder.parent, class_depth=1)).classes == ("images",)
    deep = load_data(Source(image_folder.parent, class_depth=2))
    assert deep.classes[9] == load_data(image_folder.parent, like=deep.preprocessing).classes[9] == "images/class9"
    assert load_data(image_folder, like=deep.preprocessing).classes[9] == "class9"


def test_postscript_under_another_name_is_not_run(tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "a.png", "EPS")
    with pytest.raises(InputError, match="PostScript program"):
        load_data(tmp_path / "a.png", queries=True)


def test_a_phones_folder_gives_its_photos_upright_and_nothing_about_their_side_files(tmp_path, caplog):
    (folder := tmp_path / "cat").mkdir()
    picture, turned = Image.fromarray(GREY).convert("RGB"), Image.Exif()
    turned[0x0112] = 6
    sideways = picture.rotate(90, expand=True)
    pillow_heif.from_pillow(picture).save(folder / "IMG_1.HEIC", quality=-1)
    pillow_heif.from_pillow(sideways).save(folder / "IMG_2.heic", quality=-1, exif=turned.tobytes())
    sideways.save(folder / "IMG_3.JPG", "MPO", exif=turned, quality=98, append_images=[Image.new("L", (8, 8))])
    picture.save(folder / "IMG_4.HEIC", "JPEG", quality=98)  # as some transfers convert it
    picture.resize((4, 3)).save(folder / "IMG_3.DNG", "TIFF")
    for name in ("IMG_1.MOV", "IMG_1.AAE", "IMG_O1.aae", "IMG_3.xmp", "IMG_3.JPG.json", "img_2.mp4"):
        (folder / name).write_text("no picture")
    (tmp_path / "$RECYCLE.BIN").mkdir()
    dataset = load_data(tmp_path)
    assert dataset.inputs == ["cat/IMG_1.HEIC", "cat/IMG_2.heic", "cat/IMG_3.JPG", "cat/IMG_4.HEIC"] and not caplog.text
    assert np.abs(dataset.x.astype(int) - GREY[..., None]).max() <= 3

    (folder / "IMG_5.MOV").write_text("a film of its own")
    assert len(load_data(tmp_path)) == 4 and "passed over 'cat/IMG_5.MOV'" in caplog.text
    (folder / "IMG_3.DNG").rename(folder / "IMG_6.DNG")
    with pytest.raises(InputError, match=r"IMG_6\.DNG: it is a camera's raw file"):
        load_data(tmp_path)


def test_a_cut_heic_file_is_named(tmp_path):
    pillow_heif.from_pillow(Image.effect_noise((64, 64), 50)).save(path := tmp_path / "a.heic")
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match=r"Cannot read the image .*a\.heic"):
        load_data(path, queries=True)


@pytest.mark.filterwarnings("error")
def test_pillows_own_limit_neither_applies_nor_changes(tmp_path, monkeypatch):
    for i in range(24):
        Image.effect_noise((200, 200), 50).save(tmp_path / f"{i}.{'tif' if i % 2 else 'png'}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert len(load_data(tmp_path, queries=True)) == 24 and Image.MAX_IMAGE_PIXELS == 1000


def test_a_heic_photo_named_jpg_is_read_in_a_process_that_has_met_no_other(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(GREY).convert("RGB")).save(tmp_path / "a.jpg", quality=-1)
    code = "import sys, jfsl.data; print(jfsl.data.load_data(sys.argv[1], queries=True).x.shape[1:3])"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.jpg"], text=True) == f"{GREY.shape}\n"
