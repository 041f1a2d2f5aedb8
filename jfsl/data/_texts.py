"""Texts from files and cells, in one spelling."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jfsl.data._dataset import LONGEST_TEXT
from jfsl.errors import InputError
from jfsl.source import Source

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
KANA = "\u3040-\u30ff"
ENTITY_TAG = re.compile("(</?e[12]>)")  # as in SemEval-2010 task 8
_BROKEN = re.compile("[\ud800-\udfff]")  # half of an emoji, as a cut JSON string has it


def clean(text: str) -> str:
    """Without surrounding space, and with the same line ends and accents on every system."""
    return unicodedata.normalize("NFC", _BROKEN.sub("\ufffd", text).replace("\r\n", "\n").strip())


def have_entities(texts: Sequence[str] | np.ndarray) -> bool:
    """Whether most texts tag two entities, as in "<e1>Emma</e1> is by <e2>Jane Austen</e2>"."""
    sample = [text for text in texts[:: max(1, len(texts) // 1000)] if text]
    return 2 * sum(len(set(ENTITY_TAG.findall(text))) == 4 for text in sample) > len(sample)


def read_text(source: Source, path: Path, whole: bool = True) -> str:
    """The contents of a file. One that is a `whole` text is cleaned, and refused at once if it is far too long."""
    if whole and path.stat().st_size > 4 * LONGEST_TEXT:
        raise InputError(f"{path} is past the limit of {LONGEST_TEXT:,} characters for a text. Split it into several.")
    try:
        text = path.read_text(source.codec)
    except UnicodeError:
        raise source.undecodable(path) from None
    if "\0" in text:
        raise source.undecodable(path)
    return clean(text) if whole else text
