"""What a class's name and description say about it."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jfsl.data._column_names import LABEL_NAMES, find, first_among
from jfsl.data._labels import label_text
from jfsl.data._texts import clean, read_json
from jfsl.errors import InputError, some
from jfsl.source import Source

Descriptions = Mapping[Any, str] | Sequence[Any] | str | os.PathLike[str] | Source


def _in_words(name: str) -> str:
    """`012.Card_notWorking` is "card not working". Capitals stay where a word has several, as in "PIN blocked"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[_./|:-]+", " ", re.sub(r"^\d+[._)-]\s*", "", name))
    return " ".join(word.lower() if word.istitle() else word for word in spaced.split())


def class_texts(classes: Sequence[str], descriptions: Mapping[str, str]) -> list[str]:
    """Each class's name in words, with its description. It is empty for a bare code, such as 001, B or class_7."""
    stems = {name: re.sub(r"\d+|\b[a-z]$|\W", "", _in_words(name).casefold()) for name in classes}
    sharing: dict[str, set[str]] = defaultdict(set)
    for name, stem in stems.items():
        sharing[stem].add(_in_words(name).casefold())

    def meaning(name: str) -> str:
        stem = stems[name]
        telling = stem and len(sharing[stem]) == 1
        return _in_words(name) if telling else ""

    return [": ".join(filter(None, (meaning(name), descriptions.get(name)))) for name in classes]


def _from_file(source: Source) -> object:
    path = Path(source.location).expanduser()
    if path.suffix.lower() == ".json":
        return read_json(path)
    from jfsl.data._text_frames import text_frame

    frame = text_frame(path, source, (source.label_column, "description"))
    label = first_among((source.label_column, *LABEL_NAMES, "name"), frame)
    others = [name for name in frame.columns if name != label]
    text = find("description", others) or (others[0] if len(others) == 1 else None)
    if not label or (others and not text):
        raise InputError(
            f"{path} needs the columns label and description, but its header has {some(frame.columns) or 'nothing'}."
        )
    names = frame[label]
    if len(blank := frame.index[names == ""]):
        raise InputError(f"{path}, row {blank[0]}: the label is blank. Fill it in, or remove the row.")
    if len(again := names[names.duplicated()].unique()):
        raise InputError(f"{path} describes {some(again)} more than once. Keep one row for each label.")
    return dict(zip(names, frame[text], strict=True)) if text else names.tolist()


def read_descriptions(given: Descriptions | None) -> dict[str, str]:
    """From a mapping of labels to descriptions, a list of labels, a JSON file of either, or a table."""
    source = Source(given) if isinstance(given, str | os.PathLike) else given
    found = _from_file(source) if isinstance(source, Source) else {} if source is None else source
    if isinstance(found, list | tuple) and not any(isinstance(name, Mapping | list) for name in found):
        found = dict.fromkeys(map(label_text, found), "")
    if not isinstance(found, Mapping) or not all(isinstance(text, str | None) for text in found.values()):
        where = source.location if isinstance(source, Source) else "descriptions"
        raise InputError(
            f'{where} must look like {{"label": "what it means", ...}}, or be a list of labels. '
            "Labelled examples in JSON need one object on each line, in a .jsonl file."
        )
    return {label_text(label): clean(text or "") for label, text in found.items() if label_text(label)}
