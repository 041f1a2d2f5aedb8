"""The examples on which an evaluation's methods meet: read once, split, and checked."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jfsl.api.candidates import Candidate
from jfsl.api.classes import choose_classes, descriptions_of, group_split, seen_groups, without_rare
from jfsl.api.reading import read_for
from jfsl.api.settling import is_unsettled, settled
from jfsl.api.tasks import check_groups, needs
from jfsl.concepts import decoded_for
from jfsl.data import (
    Dataset,
    Descriptions,
    Preprocessing,
    Splits,
    SplitsLike,
    class_texts,
    load_data,
    resolve_splits,
    split_by_groups,
)
from jfsl.errors import InputError, log, some
from jfsl.lexicon import Lexicon
from jfsl.model import Model
from jfsl.pretrained import NGRAMS
from jfsl.recipe import Conditions
from jfsl.registry import BASELINES, VALUES, named_set
from jfsl.source import Source
from jfsl.spec import Spec


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What to read. `largest` is the way, shot and query that the classes must be able to fill."""

    source: Source
    models: Sequence[Model]
    encoder: Any
    splits: SplitsLike | None
    classes: str | None
    drop_rare: bool
    largest: tuple[int, int, int]
    conditions: Conditions
    names: bool
    descriptions: Descriptions | None
    seed: int
    precision: str


@dataclasses.dataclass(frozen=True)
class Field:
    """The examples of some classes, in each model's form. `rows` are their positions in the whole data."""

    part: str
    classes: tuple[str, ...]
    first: Dataset
    by_form: Mapping[Preprocessing, Dataset]
    rows: Int[np.ndarray, " n"]
    texts: list[str] | None  # the classes' names, if episodes have them
    lexicon: Lexicon | None

    def dataset(self, candidate: Candidate) -> Dataset:
        return self.by_form[candidate.model.preprocessing] if candidate.model else self.first

    def baseline(self, chosen: Sequence[Candidate]) -> tuple[Candidate, "Field"] | None:
        """The support's mean in regression, and otherwise, if any encoder runs, the nearest raw input."""
        form = self.first.preprocessing
        method = BASELINES[form.task]
        if form.task == VALUES:
            if any(each.spec.method == method for each in chosen):
                return None
            blank = np.zeros((len(self.first), 1), np.float32)
            data = dataclasses.replace(self.first, x=blank, preprocessing=Preprocessing((1,)))
        elif (
            self.by_form or chosen[0].spec.encoder != "identity" or form.words or form.pretrained not in ((), (NGRAMS,))
        ):
            data = _raw(self.first)
        else:
            return None
        spec = Spec.of(method, "identity").for_task(form.task)
        return Candidate(spec, baseline=True), dataclasses.replace(self, first=data, texts=None, lexicon=None)


def _raw(dataset: Dataset) -> Dataset:
    """The input without any pretrained encoder: a text's character n-grams, and a picture's pixels."""
    if dataset.preprocessing.content != "texts":
        return load_data(dataset)
    form = dataclasses.replace(dataset.preprocessing, shape=(NGRAMS.width,), pretrained=(NGRAMS,), words=None)
    return dataclasses.replace(dataset, preprocessing=form)


def _read(source: Source, forms: Sequence[Preprocessing]) -> list[Dataset]:
    """Each model reads the data in its own way. The rows and labels, and so the episodes, are the same."""
    plain = dataclasses.replace(source, concepts=None) if any(form.concepts for form in forms) else source
    return [load_data(source if form.concepts else plain, like=form, decode=False) for form in forms]


def _read_without_model(source: Source, encoder: Any, precision: str) -> Dataset:
    """The user's own image files get a pretrained encoder, as in `fit`, unless a size asks for their pixels."""
    own = not (named_set(source.location) or isinstance(source.location, Dataset) or source.image_size)
    return read_for(source, encoder, precision, photos=source.concepts is not None, photo_files=own)


def _settled(whole: Dataset, scored: Sequence[str], split: Splits | None, source: Source, *settings: Any) -> Dataset:
    """Without a model, what must be fitted is fitted on the training classes, or else on the scored ones."""
    if not is_unsettled(whole, source):
        return whole
    if not (split and split.train):
        log.warning("There are no train classes, so the scored examples stand in for them, without their labels.")
    train = whole.select(split.train if split and split.train else scored)
    return settled(whole, source, train, split.val if split else (), *settings)


def _lexicon(whole: Dataset, scored: Dataset, split: Splits | None, precision: str) -> Lexicon | None:
    """For a word encoder without a model. The source pool is the training classes, or else the scored texts."""
    if not whole.preprocessing.words:
        return None
    if split and split.train:
        return Lexicon.of(whole.select(split.train), scored.x, precision)
    log.warning("There are no train classes, so words are counted in the scored texts, without their labels.")
    return Lexicon.of(scored, precision=precision)


def _class_texts(dataset: Dataset, descriptions: Descriptions | None) -> list[str]:
    texts = class_texts(dataset.classes, descriptions_of(dataset, descriptions))
    if dataset.preprocessing.content != "texts" or not any(texts):
        raise InputError(
            f"Class names help only with texts, and only if they are words. {dataset.source} has none such."
        )
    return texts


def _part(wanted: Wanted, whole: Dataset, splits: SplitsLike | None, part: str | None, way: int) -> tuple[str, Any]:
    name, classes = choose_classes(whole, part, splits, wanted.models)
    least = needs(whole.preprocessing.task, way, *wanted.largest[1:], wanted.conditions)
    classes = without_rare(whole, classes, sum(least[1:])) if wanted.drop_rare else classes
    whole.check_fills(classes, "classes" if name == "all" else f"{name} classes", *least)
    return name, classes


def fields(wanted: Wanted, with_val: bool) -> list[Field]:
    """The classes to score, and if asked, then the validation classes."""
    source, models, splits, precision = wanted.source, wanted.models, wanted.splits, wanted.precision
    forms = list(dict.fromkeys(model.preprocessing for model in models))
    read = _read(source, forms) or [_read_without_model(source, wanted.encoder, precision)]
    trainings = [model.training for model in models]
    if (groups := group_split(read[0], source, splits, trainings)) is not None:
        parted = [split_by_groups(dataclasses.replace(each, groups=read[0].groups), groups, 0) for each in read]
        seen_groups(trainings, parted[0][1].test if wanted.classes in (None, "test") else (), read[0].source)
        read, splits = [each for each, _ in parted], None
    parts = [_part(wanted, read[0], splits, wanted.classes, wanted.largest[0])]
    if with_val:
        parts.append(_part(wanted, read[0], splits, "val", 2))
        if shared := sorted(set(parts[0][1]) & set(parts[1][1])):
            log.warning(f"Options are chosen on {some(shared, 3)}, which are also scored. That flatters them.")
    check_groups(read[0], source)
    split = read[0].splits if splits is None else resolve_splits(splits, read[0])
    read = read if models else [_settled(read[0], parts[0][1], split, source, precision, wanted.seed)]
    numbered = dataclasses.replace(read[0], x=np.arange(len(read[0])))

    def field(name: str, classes: tuple[str, ...]) -> Field:
        own = {
            form: decoded_for(each.select(classes), form, precision) for each, form in zip(read, forms, strict=False)
        }
        first, *others = own.values() or [read[0].select(classes)]
        if any(not np.array_equal(dataset.labels, first.labels) for dataset in others):
            raise InputError("The models take their labels from different columns. Name one with --label-column.")
        texts = _class_texts(first, wanted.descriptions) if wanted.names else None
        lexicon = None if models else _lexicon(read[0], first, split, precision)
        return Field(name, classes, first, own, numbered.select(classes).x, texts, lexicon)

    return [field(*part) for part in parts]
