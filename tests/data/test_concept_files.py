"""Gene sets, keypoints, masks and WordNet, as people save them."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from jfsl import InputError, Source, load_data
from jfsl.concepts import mirrored
from jfsl.data import hypernym_lists, match_lists, read_lists, read_masks, wordnet_folder
from tests.concept_samples import GENES, SETS, birds, wordnet, write_gmt

PAIRS = pd.DataFrame([(name, gene) for name in SETS for gene in SETS[name]], columns=["concept", "gene"])


def lists(path, **options):
    return read_lists(Source(None, concepts=path, **options))


def test_lists_are_the_same_in_every_format(tmp_path):
    write_gmt(tmp_path / "excel.GMT", encoding="utf-8-sig", end="\t\t\r\n\r\n")
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(write_gmt(tmp_path / "sets.gmt").read_bytes()))
    (tmp_path / "sets.json").write_text(json.dumps(SETS))
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False, sep=";")
    PAIRS.to_csv(tmp_path / "bare.tsv", index=False, header=False, sep="\t")
    PAIRS.to_csv(tmp_path / "indexed.csv")
    PAIRS.iloc[:, ::-1].to_excel(tmp_path / "turned.xlsx", index=False)
    PAIRS.iloc[:, ::-1].to_csv(tmp_path / "bare-turned.csv", index=False, header=False)
    named = [PAIRS.set_axis(names, axis=1) for names in (["category", "term"], ["term", "gene"], ["Satz", "Gen"])]
    named.append(PAIRS.rename(columns={"concept": "name"}).assign(source="GO"))
    for given in (*tmp_path.glob("*.*"), SETS, PAIRS, *named):
        assert lists(given) == SETS, given


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gmt", "a\tx\tG1\nb x G1 G2\n", "line 2: a GMT line is a name"),
        ("a.gmt", "a\tx\tG1\n\nb\tx\t\n", "line 3: the concept 'b' is empty"),
        ("a.gmt", "a\tx\tG1\na\tx\tG2\n", "line 2: an earlier line has the name 'a'"),
        ("a.gmt", "", "has 0 concepts"),
        ("a.gmt", "whole input\tx\tG1", "which is taken"),
        ("a.gmt.gz", "a\tx\tG1", "damaged"),
        ("a.csv", "concept,gene\na,G1\nb,\n", "row 3: the concept 'b' is empty"),
        ("a.csv", "a,b,c\n1,2,3\n", "needs the columns concept and member"),
        ("a.csv", "animals,metals\ndog,iron\ncat,zinc\n", "with a row for each member"),
        ("a.csv", "My lists,May\nconcept,gene\na,G1\na,G2\n", "the header seems to be row 2"),
        ("a.json", '{"a": []}', "the concept 'a' is empty"),
        ("a.json", '{"a": "G1"}', "must look like"),
    ],
)
def test_bad_lists_are_refused_by_place(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        lists(tmp_path / name)


def test_another_encoding_must_be_named(tmp_path):
    path = write_gmt(tmp_path / "sets.gmt", encoding="utf-16")
    with pytest.raises(InputError, match="--encoding"):
        lists(path)
    assert lists(path, encoding="utf-16") == SETS


def test_the_overlap_is_reported_and_a_small_one_refused(caplog):
    source = Source(None, concepts="sets.gmt")
    assert match_lists({"a": ["GENE2", "Gene1", "Xist"], "b": ["Tsix"]}, GENES, source, "cells") == {"a": [1, 2]}
    assert "2 of the 4 names in sets.gmt" in caplog.text and "'b' are empty, and left out" in caplog.text
    with pytest.raises(InputError, match=r"Only 1 of the 21 names.*lacks 'ENSG0'.*has 'Gene0'.*--gene-map"):
        match_lists({"a": ["Gene1", *(f"ENSG{i}" for i in range(20))]}, GENES, source, "cells")


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "birds", birds(tmp_path / "birds", 2, 2)


def points(folder, table, **reading):
    return load_data(Source(folder, concepts=table, image_size=16), **reading).points


def test_keypoints_are_shares_of_the_upright_photo(photos, tmp_path):
    folder, table = photos
    expected = (table[["x", "y"]].to_numpy() / [48, 36]).reshape(4, 3, 2)
    exif = Image.Exif()
    exif[274] = 6
    Image.open(folder / table["image"][0]).rotate(90, expand=True).save(folder / table["image"][0], exif=exif)
    table.assign(image="birds\\" + table["image"].str.replace("/", "\\")).rename(columns=str.upper).to_csv(
        tmp_path / "points.csv", index=False, sep=";", encoding="utf-8-sig"
    )
    for data in (folder, load_data(Source(folder, image_size=20))):
        np.testing.assert_allclose(points(data, tmp_path / "points.csv"), expected, rtol=1e-6)


def test_unseen_parts_are_nan_and_one_just_outside_is_on_the_edge(photos, caplog):
    folder, table = photos
    table = table.astype({"x": float, "y": float}).assign(visible=1)
    table.loc[0, "visible"], table.loc[1, ["x", "y"]], table.loc[2, "x"] = 0, np.nan, 50
    found = points(folder, table.drop([3, 9, 10, 11]))
    assert np.flatnonzero(np.isnan(found[..., 0])).tolist() == [0, 1, 3, 9, 10, 11]
    for other in (table.rename(columns={"visible": "v"}), table.fillna(-1)):
        np.testing.assert_array_equal(points(folder, other.drop([3, 9, 10, 11])), found)
    assert found[0, 2, 0] == 1 and "no keypoints for 'bird1/0-1.png'" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.assign(x=t["x"].where(t.index != 4, 400)),
            r"row 4: 'left wing' of bird0/0-1.png, at \(400, .*48x36",
        ),
        (lambda t: t.assign(y="high"), "row 0: x and y are .* must be numbers"),
        (lambda t: t.assign(x=t["x"] / 48, y=t["y"] / 36), "Give them in pixels"),
        (lambda t: t.assign(part="beak"), "more than once"),
        (lambda t: t[:6].assign(image=t["image"].str[6:]), "may be bird0/0-0.png or bird1/0-0.png"),
        (lambda t: t.assign(image="other.png"), "names 'other.png', but"),
        (lambda t: t.assign(part=""), "row .*the image or the part is blank"),
        (lambda t: t.drop(columns="y"), "needs the columns image, part, x and y"),
    ],
)
def test_bad_keypoints_are_refused_by_place(photos, change, message):
    with pytest.raises(InputError, match=message):
        points(photos[0], change(photos[1]))


def test_parts_that_look_alike_get_a_note(photos, caplog):
    table = photos[1].copy()
    table.loc[table.index[0], "part"] = table["part"].iloc[0].upper()
    points(photos[0], table)
    assert "are kept apart" in caplog.text


def test_cub_annotations_are_read(tmp_path):
    root = tmp_path / "data" / "cub" / "CUB_200_2011"
    table = birds(root / "images", 4, 1)
    (root / "parts").mkdir()
    (root / "images.txt").write_text("".join(f"{i} {name}\n" for i, name in enumerate(table["image"][::3], 1)))
    (root / "parts/parts.txt").write_text("1 beak\n2 left wing\n3 right wing\n")
    lines = (f"{i // 3 + 1} {i % 3 + 1} {row.x} {row.y} {int(i > 0)}\n" for i, row in enumerate(table.itertuples()))
    (root / "parts/part_locs.txt").write_text("".join(lines))
    expected = points(root / "images", table.assign(visible=table.index > 0))
    for data, concepts in (("cub", "parts"), (root / "images", root), (root / "images", root / "parts/part_locs.txt")):
        np.testing.assert_array_equal(points(data, concepts), expected)


def test_parts_find_their_mirror_images():
    names = "beak", "Left wing", "leftEye", "right wing", "rightEye", "left leg", "bright spot", "左翼", "右翼"
    assert mirrored(names) == (0, 3, 4, 1, 2, 5, 6, 8, 7)


def test_masks_are_stretched_to_the_images(tmp_path):
    top = np.repeat([[255], [0]], 6, 1).repeat(3, 0).astype(np.uint8)
    (tmp_path / "masks").mkdir()
    Image.fromarray(top).save(tmp_path / "masks" / "top.png")
    np.savez(tmp_path / "masks.npz", top=top > 0)
    Image.fromarray(np.dstack([0 * top, top])).save(tmp_path / "top.png")  # black on a transparent ground
    for given in (tmp_path / "masks", tmp_path / "masks.npz", tmp_path / "top.png", {"top": top / 255}):
        assert read_masks(given, (4, 2, 3)) == {"top": list(range(12))}
    for mask, message in ((0 * top, "is empty"), (top >= 0, "covers everything"), ([[1, 0], [1]], "must be numbers")):
        with pytest.raises(InputError, match=f"the mask 'a' {message}"):
            read_masks({"a": mask}, (4, 2, 3))


def test_wordnet_groups_inflected_words_under_their_hypernyms(tmp_path):
    folder = wordnet_folder(wordnet(tmp_path / "WordNet-3.0" / "dict").parent)
    animals, moves = ["cat", "dogs", "foxes", "geese", "ponies"], ["driving", "march", "sails", "swam", "walked"]
    frequencies = dict.fromkeys([*animals, "iron", "zinc", "the"], 1) | dict.fromkeys(moves, 2)
    assert hypernym_lists(folder, frequencies, 5) == {"travel.v.01": moves, "animal.n.01": animals}
    assert list(hypernym_lists(folder, frequencies, 1)) == ["travel.v.01"]
    with pytest.raises(InputError, match="only English"):
        hypernym_lists(folder, {"银行": 3}, 5)
    (folder / "data.noun").write_text("00000001 05 n")
    with pytest.raises(InputError, match="not a whole WordNet"):
        hypernym_lists(folder, frequencies, 5)
