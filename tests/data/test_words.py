# ruff: noqa: RUF001
import gzip
import zipfile

import numpy as np
import pytest

from jfsl import InputError, Source
from jfsl.data import _vector_files, have_entities, read_dictionary, read_vectors, tokenise, vector_width, words_of

VECTORS = {"The": [1, 2, 3], "the": [9, 9, 9], "café": [0.5, -1, 1e-3], "猫": [4, 5, 6], "10": [7, 8, 10]}
LINES = "".join(f"{word} {' '.join(map(str, vector))} \n" for word, vector in VECTORS.items())
BINARY = b"5 3\n" + b"".join(f"{word} ".encode() + np.float32(v).tobytes() + b"\n" for word, v in VECTORS.items())
FILES = {
    "glove.txt": LINES.encode(),
    "fasttext.vec": f"5 3\n{LINES}".encode(),
    "windows.txt": f"5 3\n{LINES}\n".replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs.txt": LINES.replace(" ", "\t").encode(),
    "phrase.txt": f"{LINES}. . . 1 1 1\n".encode(),
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
    "fasttext.vec.gz": gzip.compress(f"5 3\n{LINES}".encode()),
}


def test_mixed_text_is_cut_into_words_in_one_spelling():
    assert words_of("他的ｉＰｈｏｎｅ１５看电影，Don’t STOP!") == [
        "他",
        "的",
        "iphone15",
        "看",
        "电影",
        "don't",
        "stop",
    ]
    assert words_of("यह किताब cafe\u0301") == ["यह", "किताब", "café"]
    assert words_of(" ?! ") == []


def test_a_text_of_a_million_characters_is_cut_short():
    assert len(words_of("今天天气很好" * 166_000, 500)) == 500
    assert words_of("x" * 1_000_000) == ["x" * 40]


def test_a_dictionary_keeps_its_words_whole_and_changes_no_other_reader(tmp_path):
    (path := tmp_path / "words.txt").write_text("流浪地球 5 nz\r\nC++ 3 nz\n\niPhone 15 1\nT恤 n\n云原生", "utf-8-sig")
    dictionary, text = read_dictionary(Source("data", dictionary=path)), "看流浪地球，穿T恤写C++和iPhone 15，abc++"
    expected = ["看", "流浪地球", "穿", "t恤", "写", "c++", "和", "iphone 15", "abc"]
    assert words_of(text, None, dictionary) == expected
    assert "流浪地球" not in words_of(text)
    path.write_text("流浪地球", "gb18030")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_dictionary(Source("data", dictionary=path))


def test_entities_are_places_and_their_tags_are_no_words():
    texts = ("<e2>Jane Austen</e2> wrote <e1>Emma</e1>.", "<e1>北京</e1>在<e2>中国</e2>", "no tags")
    found = tokenise(texts, 500)
    assert found.entities.tolist() == [[3, 4, 0, 2], [0, 1, 2, 3], [-1] * 4]
    assert [found.words[i - 1] for i in found.numbers[0]] == ["jane", "austen", "wrote", "emma"]
    assert have_entities(texts) and not have_entities(texts[1:] + texts[2:])


@pytest.mark.parametrize("name", [*FILES, "fasttext.vec.zip"])
def test_every_form_of_a_vector_file_gives_the_same(tmp_path, name):
    if name in FILES:
        (tmp_path / name).write_bytes(FILES[name])
    else:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("fasttext.vec", FILES["fasttext.vec"])
    vectors = read_vectors(tmp_path / name, ())
    assert vector_width(tmp_path / name) == 3 and list(vectors) == ["the", "café", "猫", "10"]
    np.testing.assert_allclose(list(vectors.values()), [VECTORS[word] for word in ("The", "café", "猫", "10")])


def test_beyond_the_commonest_words_only_those_in_use_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(_vector_files, "COMMON_WORDS", 1)
    (tmp_path / "glove.txt").write_bytes(FILES["glove.txt"])
    assert list(read_vectors(tmp_path / "glove.txt", {"猫", "absent"})) == ["the", "猫"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("short.vec", f"9 3\n{LINES}".encode(), "has 5 words, but its first line says 9"),
        ("cut.txt", f"{LINES}dog 1".encode(), "entry 6, 'dog'"),
        ("nan.txt", f"{LINES}dog 1 nan 2".encode(), "3 finite numbers"),
        ("prose.txt", b"this is not numbers", "holds no word vectors"),
        ("cut.bin", BINARY[:-6], "cut short"),
        ("cut.vec.gz", FILES["fasttext.vec.gz"][:-20], "cut short"),
        ("model.bin", (793712314).to_bytes(4, "little") + bytes(50), "whole fastText model"),
        ("wide.txt", LINES.encode("utf-16"), "in UTF-8"),
        ("empty.txt", b"", "does not hold word vectors"),
    ],
)
def test_a_bad_vector_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / name, ())
