import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jfsl
from jfsl import InputError, Source, load_data
from tests.samples import tickets, write_csv

SPLIT = {"train": range(4), "val": range(4, 7), "test": range(7, 10)}
CLASSES = tuple(tuple(f"class{number}" for number in numbers) for numbers in SPLIT.values())


@pytest.fixture
def publish(image_folder, tmp_path):
    """Copies each image to `place`, and lists it in `table`. Both are patterns."""

    def publish(place, table=None, header=("filename", "label"), name="{c}{i}.png", split=SPLIT, rows=range(6)):
        root = tmp_path / "mini"
        for part, numbers in split.items():
            fields = [{"part": part, "c": f"class{n}", "i": i} for n in numbers for i in rows]
            for each in fields:
                (path := root / place.format(**each)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(image_folder / each["c"] / f"{each['i']}.png", path)
            if table:
                (path := root / table.format(part=part)).parent.mkdir(exist_ok=True)
                cells = [name.format(**each) for each in fields], [each["c"] for each in fields]
                write_csv(path, **dict(zip(header, cells, strict=True)))
        return root

    return publish


@pytest.fixture
def mini(publish):
    return publish("images/{c}{i}.png", "{part}.csv")


def append(path, line):
    path.write_text(path.read_text() + line + "\n")


@pytest.mark.parametrize(
    "layout",
    [
        ("images/{c}{i}.png", "{part}.csv"),
        ("images/{c}{i}.png", "split/{part}.csv"),
        ("images/{c}/{c}{i}.png", "{part}.CSV"),
        ("jpegs/{c}{i}.PNG", "{part}.csv"),
        ("{part}/{c}/{i}.png", "{part}.csv", ("file", "class"), "{i}.png"),
        ("images/{c}/{i}.png", "{part}.csv", ("filename", "label"), "{c}\\{i}.png"),
        ("{c}/{i}.png", "{part}.csv", ("image_name", "class_name"), "{i}.png"),
        ("{part}/{c}/{i}.png",),
        ("Meta-{part}/{c}/{i}.png",),
    ],
    ids=lambda layout: " ".join(map(str, layout[:2])),
)
def test_every_layout_gives_the_same_images_and_class_split(publish, image_folder, layout, caplog):
    dataset = load_data(publish(*layout))
    assert dataset.fingerprint() == load_data(image_folder).fingerprint()
    assert dataset.splits == CLASSES and dataset.parts is None
    assert not caplog.text


def test_parts_go_by_other_names_but_only_one_each(publish):
    root = publish("{part}/{c}/{i}.png", split=dict(zip(("base", "validation", "novel"), SPLIT.values(), strict=True)))
    assert load_data(root).splits == CLASSES
    shutil.copytree(root / "novel", root / "test")
    with pytest.raises(InputError, match="could each be the test part"):
        load_data(root)


def test_lists_of_classes_beside_a_folder_of_them(publish):
    (lists := publish("data/{c}/{i}.png") / "splits/bertinetto").mkdir(parents=True)
    for part, names in zip(SPLIT, CLASSES, strict=True):
        (lists / f"{part}.txt").write_text("\r\n".join(names) + "\n\n", "utf-8-sig")
    assert load_data(lists.parents[1]).splits == CLASSES
    append(lists / "test.txt", "class0")
    with pytest.raises(InputError, match="bertinetto lists 'class0' in more than one part"):
        load_data(lists.parents[1])


def test_one_table_works_alone_in_its_folder_or_far_from_its_images(mini, tmp_path, monkeypatch):
    expected = load_data(mini).select(CLASSES[2]).x
    far = shutil.copy(mini / "test.csv", tmp_path / "images/class0")
    for data in (mini / "test.csv", Source(far, image_folder=mini), Source(pd.read_csv(far), image_folder=mini)):
        np.testing.assert_array_equal(load_data(data).x, expected)
    for part in ("train", "val"):
        (mini / f"{part}.csv").unlink()
    monkeypatch.chdir(mini)
    assert load_data(".").classes == CLASSES[2]


def test_classes_that_happen_to_be_named_like_parts_stay_classes(image_folder):
    for number, name in enumerate(("train", "test")):
        (image_folder / f"class{number}").rename(image_folder / name)
    assert load_data(image_folder).classes[-2:] == ("test", "train")


@pytest.mark.parametrize("scored", ["test", "val"])
def test_the_same_classes_in_every_part_split_the_examples(publish, scored, caplog):
    publish("{part}/{c}/{i}.png", split={"train": range(3)}, rows=range(4))
    root = publish("{part}/{c}/{i}.png", split={scored: range(2)}, rows=(4, 5))
    dataset = load_data(root)
    assert dataset.splits is None and "no classes of their own" in caplog.text
    assert (len(dataset), len(dataset.part("train"))) == (16, 12)
    answers = jfsl.predict(root, root, encoder="identity", method="nearest", progress=False)
    assert answers["input"] == [str(root / scored / f"class{n}/{i}.png") for n in range(2) for i in (4, 5)]
    assert answers["label"] == ["class0", "class0", "class1", "class1"]


def test_tables_of_texts_come_in_parts_too(tmp_path):
    for seed, part in enumerate(("train", "test")):
        texts, labels = tickets(2, seed)
        write_csv(tmp_path / f"{part}.csv", text=texts, label=labels)
    assert load_data(tmp_path).part("test").x.tolist() == texts
    write_csv(tmp_path / "test.csv", a=[1], label=["sport"])
    with pytest.raises(InputError, match="differ in their kind or columns"):
        load_data(tmp_path)


def test_a_class_in_two_parts_of_a_class_split_is_refused(publish):
    with pytest.raises(InputError, match="'class3' is in train and test"):
        load_data(publish("{part}/{c}/{i}.png", split={"train": range(4), "test": range(3, 8)}))


def test_classes_that_each_part_numbers_anew_are_not_merged(publish):
    root = publish("{part}/{c}/{i}.png")
    for part, names in zip(SPLIT, CLASSES, strict=True):
        for number, name in enumerate(names):
            (root / part / name).rename(root / part / str(number))
    with pytest.raises(InputError, match="numbers its classes anew"):
        load_data(root)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.png,class9", r"test\.csv, row 20: there is no file .*images.gone\.png"),
        ("./class90.png,class9", "row 14 and row 20 both name"),
        ("class00.png,class9", r"row 2 of train\.csv and row 20 of test\.csv both name"),
        ("../../secret.png,class9", "row 20: .* leads out of the folder"),
        ("..\\..\\mini2\\secret.png,class9", "leads out of the folder"),
        ("{outside},class9", "leads out of the folder"),
        ("~/secret.png,class9", "there is no file"),
    ],
)
def test_bad_rows_are_refused(mini, tmp_path, monkeypatch, line, message):
    monkeypatch.setenv("HOME", str(tmp_path))
    Image.new("RGB", (16, 16)).save(tmp_path / "secret.png")
    append(mini / "test.csv", line.format(outside=tmp_path / "secret.png"))
    with pytest.raises(InputError, match=message):
        load_data(mini)


@pytest.mark.parametrize(("name", "label"), [("images/class0/0.png", "a"), ("0.png", "../images/class0")])
def test_neither_the_working_folder_nor_a_label_leads_outside(mini, tmp_path, monkeypatch, name, label):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="there is no file"):
        load_data(write_csv(mini / "one.csv", filename=[name], label=[label]))


def test_a_linked_folder_of_images_is_followed_but_not_climbed_out_of(mini, tmp_path):
    (mini / "images").rename(tmp_path / "elsewhere")
    (mini / "images").symlink_to(tmp_path / "elsewhere")
    assert len(load_data(mini)) == 60
    with pytest.raises(InputError, match="there is no file"):
        load_data(write_csv(mini / "one.csv", filename=["images/../images/../elsewhere/class00.png"], label=["a"]))


def test_two_folders_with_the_same_names_need_a_choice(mini):
    shutil.copytree((mini / "images").rename(mini / "small"), mini / "large")
    with pytest.raises(InputError, match=r"may be those in .*--image-folder"):
        load_data(mini)
    assert len(load_data(Source(mini, image_folder=mini / "small"))) == 60


def test_a_sheet_that_jfsl_wrote_leads_out_of_its_folder_only_where_it_is_told_to(image_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sheets").mkdir()
    for name in (image_folder / "class0/0.png", "images/class0/0.png", "sheets/../images/class0/0.png"):
        assert len(load_data(write_csv(tmp_path / "picks.csv", input=[name], label=["a"]))) == 1
        apart = write_csv(tmp_path / "sheets/picks.csv", input=[name], label=["a"])
        with pytest.raises(InputError, match=r"row 2: .* leads out of the folder .*--image-folder"):
            load_data(apart)
        assert len(load_data(Source(apart, image_folder="images"))) == 1


def test_training_and_evaluation_follow_the_split(mini):
    sizes = {"way": 2, "shot": 1, "query": 1, "progress": False}
    assert jfsl.evaluate(mini, method="nearest", episodes=4, **sizes).classes == CLASSES[2]
    quick = {"episodes": 1, "val_episodes": 2, "test_episodes": 2, "encoder": "mlp"}
    assert jfsl.train(mini, mini.parent / "model", **quick, **sizes).model.splits == CLASSES
