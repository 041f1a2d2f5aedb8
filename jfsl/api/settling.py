"""What is settled about the data once its training rows are known: how cells are normalised, and its concepts."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from jfsl import data
from jfsl.api import discovery
from jfsl.concepts import points_of
from jfsl.data import ConceptSet, Dataset, load_data
from jfsl.errors import InputError, log, some
from jfsl.registry import CLASSES, CONCEPT_METHOD
from jfsl.source import Source
from jfsl.spec import Spec

UNUSED = 1e30  # the spread of a column that is constant, by which it counts for nothing


def check_readers(specs: Sequence[Spec], source: Source, model_has_concepts: bool) -> None:
    """Concepts need a method that reads them, and such a method is of little use without."""
    readers = [spec.method_name for spec in specs if spec.reads_concepts]
    if source.concepts is not None and not readers:
        names = some(spec.method_name for spec in specs)
        raise InputError(
            f"--concepts is for comet, and {names} would not use them. Give --method comet, or leave it out."
        )
    if CONCEPT_METHOD in readers and source.concepts is None and not model_has_concepts:
        log.warning("Without --concepts, comet has only the whole input, and so equals protonet.")


def _with(dataset: Dataset, source: Source, concepts: ConceptSet, **changes: Any) -> Dataset:
    concepts = concepts._replace(origin=data.origin(source.concepts))
    form = dataclasses.replace(dataset.preprocessing, concepts=concepts, **changes)
    return dataclasses.replace(dataset, preprocessing=form)


def _listed(kind: str, members: dict[str, list[int]], words: Sequence[str] = ()) -> ConceptSet:
    return ConceptSet(kind, tuple(members), tuple(map(tuple, members.values())), tuple(words))


def _texts(dataset: Dataset, train: Dataset, source: Source) -> Dataset:
    """Each word of a list is kept whole, as by a dictionary, and gets a column of its own in the bag."""
    wording, (word, count), path = (
        dataset.preprocessing.words,
        data.keyword(source.concepts),
        data.concept_path(source.concepts),
    )
    assert wording is not None
    if word not in (None, "wordnet"):
        raise InputError(f"--concepts {word} is not for texts. Give wordnet, or lists of words.")
    if folder := (word or path) and data.wordnet_folder(path):
        found = data.tokenise(tuple(train.x), wording.length, wording.dictionary)
        frequencies = Counter(found.words[i - 1] for row in found.numbers for i in set(row.tolist()) if i)
        lists = data.hypernym_lists(folder, frequencies, count or data.USUAL_SYNSETS)
    else:
        given = data.read_lists(source)
        lists = {name: [" ".join(data.spelling(each).split()) for each in members] for name, members in given.items()}
    words = sorted({each for members in lists.values() for each in members})
    entries = {line.partition("\t")[0] for line in wording.dictionary.splitlines()}
    whole = [each for each in words if each not in entries and not (each.isascii() and each.isalnum())]
    within = defaultdict(list)  # A phrase that is kept whole also counts for the lists that have one of its words.
    for phrase in whole:
        parts = data.words_of(phrase, None, wording.dictionary)
        for start, end in itertools.combinations(range(len(parts) + 1), 2):
            for joint in ("", " ") if end - start > 1 and not phrase.isascii() else (" ",):
                within[joint.join(parts[start:end])].append(phrase)
    wording = wording._replace(
        width=wording.width + len(words), dictionary=wording.dictionary + "".join(f"{each}\t0\n" for each in whole)
    )
    if not folder:
        met = set(data.tokenise(tuple(train.x), wording.length, wording.dictionary).words).intersection(words)
        if not met:
            raise InputError(
                f"None of the concepts' words, such as {some(words, 3)}, comes in the labelled texts of "
                f"{train.source}. Give lists in their language, with the columns concept and member."
            )
        log.warning(f"{len(met):,} of the concepts' {len(words):,} words come in the labelled texts of {train.source}.")
    columns = {each: column for column, each in enumerate(words)}
    members = {
        name: sorted({columns[entry] for each in listed for entry in (each, *within[each])})
        for name, listed in lists.items()
    }
    return _with(dataset, source, _listed("words", members, words), words=wording, shape=(wording.width,))


def _images(dataset: Dataset, train: Dataset, source: Source, precision: str, seed: int) -> Dataset:
    form, (word, count) = dataset.preprocessing, data.keyword(source.concepts)
    if word == "discover":
        found = discovery.landmarks(train, count, precision, seed)
        dataset = _with(dataset, source, found)
        if not form.pretrained:
            dataset = dataclasses.replace(dataset, points=points_of(dataset, found, precision))
    elif word == "wordnet":
        raise InputError("--concepts wordnet is not for images. Give keypoints, masks, parts or discover.")
    if not form.pretrained:
        dataset = load_data(Source(dataset, image_size=source.image_size), labelled=False)
    if dataset.preprocessing.concepts:
        return dataset
    return _with(dataset, source, _listed("pixels", data.read_masks(source.concepts, dataset.preprocessing.shape)))


def _vectors(dataset: Dataset, train: Dataset, val: Sequence[str], source: Source, seed: int) -> Dataset:
    form, (word, count), named = dataset.preprocessing, data.keyword(source.concepts), {}
    if word not in (None, "discover"):
        raise InputError(f"--concepts {word} is not for numbers. Give a GMT file, a table of members, or discover.")
    if source.concepts is not None and not word:
        columns = form.columns or [str(number) for number in range(form.shape[0])]
        places = data.match_lists(data.read_lists(source), columns, source, dataset.source)
        named = {name: [columns[i] for i in members] for name, members in places.items()}
    if form.content == "cells":
        from jfsl.data.cells import fit_cells

        form = fit_cells(train, source.genes, named.values())
    elif not form.units:  # The columns of a table each have their own unit.
        centre, spread = data.column_moments(train.x)
        spread = np.where(spread > 0, spread, 1 if form.task == CLASSES else UNUSED)
        form = dataclasses.replace(form, units=(tuple(centre.tolist()), tuple(spread.tolist())))
    dataset = load_data(dataset, like=form, labelled=False)
    if word:
        return _with(dataset, source, discovery.subsets(dataset.select(val) if val else None, count, seed))
    if not named:
        return dataset
    kept = {str(name): place for place, name in enumerate(form.columns or range(form.shape[0]))}
    members = {name: sorted({kept[each] for each in listed if each in kept}) for name, listed in named.items()}
    reason = "none of their genes varies, or is among those kept (--genes 0 keeps all)"
    return _with(dataset, source, _listed("columns", data.without_empty(members, reason)))


def is_unsettled(dataset: Dataset, source: Source) -> bool:
    form = dataset.preprocessing
    columns = form.task != CLASSES and form.content == "numbers" and len(form.shape) == 1 and not form.units
    return source.concepts is not None or form.content == "cells" or columns


def settled(
    dataset: Dataset, source: Source, train: Dataset, val: Sequence[str] = (), precision: str = "auto", seed: int = 0
) -> Dataset:
    """The data in its final form. Everything is fitted on the `train` rows, but subsets on the `val` classes."""
    form = dataset.preprocessing
    if not is_unsettled(dataset, source):
        return dataset
    if form.content == "texts":
        return _texts(dataset, train, source)
    if form.holds_images:
        return _images(dataset, train, source, precision, seed)
    return _vectors(dataset, train, val, source, seed)
