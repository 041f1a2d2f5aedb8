"""Every reader takes a number in the same spellings, and none guesses."""

import numpy as np
import pytest
from PIL import Image

from jfsl import InputError, Source, load_data
from jfsl.data.attributes import read_attributes
from tests.samples import write_csv


def features(folder, cells, others):
    return load_data(write_csv(folder / "a.csv", a=cells, b=others, label="xyz")).x[:, 0]


def targets(folder, cells, others):
    return load_data(Source(write_csv(folder / "a.csv", a=cells, b=others), target_columns="a")).targets[:, 0]


def attributes(folder, cells, others):
    """They come centred and scaled, so they are brought back to the ends that all spellings share."""
    x = np.array(list(read_attributes(write_csv(folder / "a.csv", label="xyz", a=cells, b=others)).values()))[:, 0]
    return 3 + 1197 * (x - x.min())


def annotated(folder, option, **columns):
    (folder / "images/a").mkdir(parents=True)
    for name in "xyz":
        Image.new("L", (2000, 9)).save(folder / f"images/a/{name}.png")
    table = write_csv(folder / "a.csv", image=[f"{name}.png" for name in "xyz"], **columns)
    return load_data(Source(folder / "images", **{option: table}), decode=False)


def keypoints(folder, cells, others):
    return 2000 * annotated(folder, "concepts", part="ppp", x=cells, y=others).points[:, 0, 0]


def boxes(folder, cells, others):
    return 2000 * annotated(folder, "crop", x="000", y="000", width=cells, height=others).boxes[:, 2]


each_reader = pytest.mark.parametrize("read", [features, targets, attributes, keypoints, boxes])
SPELT = {
    "plain": ["1200", "3", "1e1"],
    "thousands commas": ["1,200.00", "3.00", "10.00"],
    "decimal commas": ["1200,0", "3", "10,000"],
    "thousands points": ["1.200,00", "3,00", "10,00"],
    "thousands spaces": ["1\u202f200,0", "3,0", "10"],
    "apostrophes": ["1'200", "+3", " 10 "],
    "full width": ["\uff11\uff12\uff10\uff10", "\uff13\uff0e\uff10", "10"],
    "guarded by jfsl": ["1200", "'+3,0", "10"],
}


@each_reader
@pytest.mark.parametrize("cells", SPELT.values(), ids=SPELT)
def test_a_number_is_the_same_however_it_is_spelt(tmp_path, read, cells):
    np.testing.assert_allclose(read(tmp_path, cells, "123"), [1200, 3, 10], atol=1e-3)


@each_reader
@pytest.mark.parametrize("cells", [["1,200", "3", "10"], ["1.200", "3,5", "10"], ["1,200", "3,5", "1,000.5"]])
def test_a_mark_that_may_separate_thousands_or_decimals_is_refused(tmp_path, read, cells):
    with pytest.raises(InputError, match=rf"row \w+, column .*'{cells[0]}'.* may separate thousands or decimals"):
        read(tmp_path, cells, "123")


@pytest.mark.parametrize("read", [attributes, keypoints, boxes])
def test_decimal_commas_in_another_column_make_a_point_unclear(tmp_path, read):
    with pytest.raises(InputError, match=r"the point in '1\.200'"):
        read(tmp_path, ["1.200", "3", "10"], ["1,5", "2", "3"])


def test_without_decimal_commas_a_point_is_decimal(tmp_path):
    np.testing.assert_allclose(keypoints(tmp_path, ["1.200", "3", "10"], ["1.5", "2", "3"]), [1.2, 3, 10], atol=1e-3)


@pytest.mark.parametrize("cell", ["1,2,3", "12 34", "1.2.3", "1,200,5", "1,5 kg", "1.200,5,5"])
def test_what_only_resembles_a_number_is_refused(tmp_path, cell):
    with pytest.raises(InputError, match=f"row 3, column 'a': '{cell}' is not a number"):
        features(tmp_path, ["1,5", cell, "2"], "123")
