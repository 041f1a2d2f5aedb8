import numpy as np
import pytest

from jfsl import InputError, load_data
from jfsl.data import draw_splits, resolve_splits


def dataset(names):
    return load_data((np.zeros(len(names)), list(names)))


@pytest.mark.parametrize(("count", "sizes"), [(100, [60, 20, 20]), (20, [10, 5, 5]), (12, [5, 2, 5])])
def test_a_drawn_split_parts_the_classes_by_seed_alone(count, sizes):
    splits = draw_splits(dataset(range(count)), 0, 5, 5)
    assert [len(part) for part in splits] == sizes
    assert len({name for part in splits for name in part}) == count
    assert splits == draw_splits(dataset(range(count)[::-1]), 0, 5, 5) != draw_splits(dataset(range(count)), 1, 5, 5)


def test_too_few_classes_to_split_are_refused():
    with pytest.raises(InputError, match="has 11 classes, but training needs 12"):
        draw_splits(dataset(range(11)), 0, 5, 5)


def test_rotated_copies_stay_with_their_original():
    data = dataset([f"{i}{turn}" for i in range(12) for turn in ("", "/rot090")])
    assert resolve_splits({"test": [3]}, data).test == ("3", "3/rot090")
    for part in draw_splits(data, 0, 2, 2):
        assert {f"{name}/rot090" for name in part if "/" not in name} == {name for name in part if "/" in name}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_split_file_leaves_out_what_it_does_not_list(tmp_path, encoding):
    (tmp_path / "splits.json").write_text('{"train": ["猫"], "test": [1]}', encoding)
    assert resolve_splits(tmp_path / "splits.json", dataset("猫12")) == (("猫",), (), ("1",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"train": ["a"], "test": ["a"]}', "'a' in more than one part"),
        ('{"test": ["z"]}', "'z', which the data lacks"),
        ('{"valid": ["a"]}', "Did you mean 'val'"),
        ('{"test": "a"}', "must look like"),
        ('["a"]', "must look like"),
        ('{"test": ["a"], "test": ["b"]}', "the key 'test' more than once"),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_split_file_is_refused(tmp_path, text, message):
    (tmp_path / "splits.json").write_text(text)
    with pytest.raises(InputError, match=message):
        resolve_splits(tmp_path / "splits.json", dataset("abc"))


def test_names_match_however_their_accents_are_stored():
    assert resolve_splits({"test": ["cafe\u0301 "]}, dataset(["caf\u00e9"])).test == ("caf\u00e9",)


def test_a_part_may_be_named_in_capitals():
    assert resolve_splits({"Train": ["a"], "TEST ": ["b"]}, dataset("ab")) == (("a",), (), ("b",))
