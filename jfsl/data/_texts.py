"""Texts from files and cells, in one spelling."""

import contextlib
import gzip
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from jfsl.data._damage import parsing
from jfsl.data._dataset import LONGEST_TEXT
from jfsl.errors import InputError, some
from jfsl.source import Source
from jfsl.text import trimmed

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
KANA = "\u3040-\u30ff"
ENTITY_TAG = re.compile("(</?e[12]>)")  # as in SemEval-2010 task 8
_PACKED = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_BROKEN = re.compile("[\ud800-\udfff]")  # half of an emoji, as a cut JSON string has it


def clean(text: str) -> str:
    """Without surrounding space, and with the same line ends and accents on every system."""
    return unicodedata.normalize("NFC", trimmed(_BROKEN.sub("\ufffd", text).replace("\r\n", "\n")))


def have_entities(texts: Sequence[str] | np.ndarray) -> bool:
    """Whether most texts tag two entities, as in "<e1>Emma</e1> is by <e2>Jane Austen</e2>"."""
    sample = [text for text in texts[:: max(1, len(texts) // 1000)] if text]
    return 2 * sum(len(set(ENTITY_TAG.findall(text))) == 4 for text in sample) > len(sample)


def kind_of(path: Path) -> str:
    """The suffix in small letters. That of a packed table of text is the one before .gz."""
    inner = Path(path.stem).suffix.lower()
    return inner if path.suffix.lower() == ".gz" and inner in _PACKED else path.suffix.lower()


@contextlib.contextmanager
def text_file(source: Source, path: Path, newline: str | None = None) -> Iterator[TextIO]:
    """The file, open in the source's encoding. One that ends in .gz is unpacked as it is read."""
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    with parsing(path), opened(path, "rt", encoding=source.codec, newline=newline) as file:
        try:
            yield file
        except UnicodeError:
            raise source.undecodable(path) from None


def read_json(path: Path) -> Any:
    """A key that comes twice is refused, as the first value would be lost."""

    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise InputError(f"{path} has the key {some(twice)} more than once. Merge them, or rename one.")
        return dict(pairs)

    try:
        return json.loads(path.read_bytes(), object_pairs_hook=once)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON in UTF-8: {error}.") from None


def read_text(source: Source, path: Path, whole: bool = True) -> str:
    """The contents of a file. One that is a `whole` text is cleaned, and refused at once if it is far too long."""
    if whole and path.stat().st_size > 4 * LONGEST_TEXT:
        raise InputError(f"{path} is past the limit of {LONGEST_TEXT:,} characters for a text. Split it into several.")
    with text_file(source, path) as file:
        text = file.read()
    if "\0" in text:
        raise source.undecodable(path)
    return clean(text) if whole else text
