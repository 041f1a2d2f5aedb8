"""`jfsl.fit`: a classifier from a few examples, with no training."""

import contextlib
import dataclasses
import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jfsl import registry, store
from jfsl.api.candidates import Method, candidates
from jfsl.api.reading import model_or_encoder, read_for, usual_method, with_usual_concepts
from jfsl.api.settling import check_readers, is_unsettled, settled
from jfsl.api.support import (
    check_classes,
    check_some_labels,
    encoded_examples,
    encoded_names,
    is_json,
    labelled_rows,
    texts_as_data,
)
from jfsl.api.targets import fitted_to_targets
from jfsl.api.tasks import stated_task
from jfsl.api.tuning import tuned
from jfsl.api.zero_shot import attributes_in, check_attributes, class_vectors, with_bias
from jfsl.concepts import decoded_for
from jfsl.consent import repeats_encoder, repeats_methods
from jfsl.data import Data, Dataset, Descriptions, class_texts, keyword, load_data, origin, read_descriptions
from jfsl.encoders import Encoder
from jfsl.errors import InputError, log, some
from jfsl.files import claimed
from jfsl.fitted import Fitted
from jfsl.lexicon import Lexicon
from jfsl.model import Model, ModelLike, all_saved, as_saved
from jfsl.pipeline import Pipeline
from jfsl.pretrained import check_language, split_encoder
from jfsl.source import as_source


@dataclasses.dataclass(frozen=True)
class Request:
    """What to fit, as `fit` takes it. `texts` gives the queries' texts, where the encoder should suit them too."""

    support: Data
    method: Method | None = None
    encoder: str | Encoder | None = None
    model: ModelLike | None = None
    options: Mapping[str, Any] | None = None
    descriptions: Descriptions | None = None
    shot: int | None = None
    seed: int = 0
    precision: str = "auto"
    progress: bool = True
    attributes: Any = None
    val: Sequence[str] = ()  # the classes on which a zero-shot head's bias is chosen
    texts: Callable[[Dataset], Sequence[str]] = lambda dataset: ()

    def changes(self, saved: Model | Fitted) -> bool:
        """Whether it says more about the method than to repeat the user's own code in `saved`, which allows it."""
        repeats = repeats_methods([saved], self.method) and repeats_encoder([saved], self.encoder)
        return not repeats or bool(self.model or self.options)


def _new_pipeline(request: Request, support: Data, descriptions: Mapping[str, str]) -> tuple[Pipeline, Dataset]:
    given, encoder = model_or_encoder(request.model, request.encoder)
    model = None if given is None else all_saved([given], request.method, encoder)[0]
    task = stated_task(as_source(support), model.preprocessing if model else None)
    task = task if request.attributes is None or task == registry.VALUES else registry.ZERO_SHOT
    own = model and not request.method and (task != registry.ZERO_SHOT or model.spec.is_zero_shot)
    methods = [] if own else [registry.method_for(task, request.method, usual_method(support, registry.DEFAULT_HEAD))]
    support = as_source(support) if model else with_usual_concepts(support, methods)
    candidate = candidates([model] if model else [], methods, split_encoder(encoder)[1], request.options or {})[0]
    check_readers([candidate.spec], support, bool(model and model.preprocessing.concepts))

    def more(dataset: Dataset) -> Sequence[str]:
        """Names decide the language only where there is nothing else."""
        written = any(dataset.x) and bool(dataset.present)
        return [*request.texts(dataset), *(() if written else class_texts(dataset.present, descriptions))]

    check = functools.partial(check_some_labels, support)
    if model:
        check(dataset := load_data(support, like=model.preprocessing, labelled=False, decode=False))
    else:
        dataset = read_for(support, encoder, request.precision, photos=True, more=more, check=check, labelled=False)
    whole, dataset = dataset, labelled_rows(dataset, request.shot, request.seed, adding=False)
    if not model and is_unsettled(whole, support):
        # A batch is centred on all of its cells, as the queries' will be.
        scope = dataset if whole.batches is None else whole
        scope = settled(scope, support, dataset, dataset.present, request.precision, request.seed)
        dataset = scope if whole.batches is None else scope.take(np.flatnonzero(np.isin(scope.inputs, dataset.inputs)))
    form = dataset.preprocessing
    if model:  # Later files are read as this support was, and encoded as the model's were.
        form = dataclasses.replace(model.preprocessing, text_columns=form.text_columns, label_column=form.label_column)
    vectored = form.task == registry.CLASSES and (candidate.spec.is_zero_shot or task == registry.ZERO_SHOT)
    candidate = candidate.for_task(registry.ZERO_SHOT if vectored else form.task)
    form = candidate.form(form)
    candidate.check_trained(form)
    lexicon = None
    if form.words and not model:  # The support is its own source pool.
        texts = [*filter(None, dataset.x)] or class_texts(sorted({*dataset.present, *descriptions}), descriptions)
        pool = dataclasses.replace(texts_as_data(texts), source=dataset.source, preprocessing=form)
        lexicon = Lexicon.of(pool, precision=request.precision)
    return Pipeline(candidate.spec, candidate.weights(form, lexicon), form, request.precision), dataset


def _check_genes(earlier: Fitted, dataset: Dataset) -> None:
    """Without a trained model, the first support chose the genes, and a new type's markers may not be among them."""
    cells, new = earlier.preprocessing.cells, sorted({*dataset.present} - {*earlier.classes})
    if new and cells and cells.left_out and earlier.spec.encoder == "identity":
        raise InputError(
            f"The classifier's genes were chosen without {some(new)}, whose markers may be among the "
            f"{cells.left_out:,} that were left out. To add a type, fit anew on all labelled cells."
        )


def _about_concepts(pipeline: Pipeline, dataset: Dataset, support: Data, earlier: Fitted | None) -> dict[str, Any]:
    """The `extent` or the `tables` of a `Fitted`."""
    form, given = pipeline.preprocessing, as_source(support).concepts
    kind = form.concepts and form.concepts.kind
    if kind == "parts":
        return {"tables": (*(earlier.tables if earlier else ()), origin(given))}
    if kind not in ("columns", "pixels"):
        return {}
    x = decoded_for(dataset, form, pipeline.precision).x.reshape(len(dataset), -1)
    x = np.vstack([x, earlier.extent]) if earlier and earlier.extent is not None else x
    return {"extent": np.array([np.min(x, 0), np.max(x, 0)], np.float32)}


def _chose_concepts(request: Request, pipeline: Pipeline, earlier: Fitted | None) -> bool:
    """Whether the support's own labels chose the subsets of features, as they do where no model brings them."""
    if earlier:
        return earlier.review.to_dict().get("chose_concepts", False)
    discovered = keyword(as_source(request.support).concepts)[0] == "discover"
    return (
        discovered
        and not pipeline.preprocessing.holds_images
        and not model_or_encoder(request.model, request.encoder)[0]
    )


def fitted_to(request: Request, earlier: Fitted | None = None) -> Fitted:
    """A classifier for the request's support, and for the `earlier` one's, which is not encoded again."""
    support, descriptions = request.support, read_descriptions(request.descriptions)
    attributes = attributes_in(request.attributes)
    if is_json(support):
        support, descriptions = None, read_descriptions(support) | descriptions
    if as_source(support).location is None:
        if not descriptions:
            raise InputError("Give some labelled examples, or the names of the classes.")
        support = texts_as_data([""] * len(descriptions), list(descriptions))
    if earlier:
        pipeline = dataclasses.replace(earlier.pipeline, precision=request.precision)
        dataset = load_data(support, like=pipeline.preprocessing, labelled=False, decode=False)
        check_some_labels(support, dataset)
        check_language(pipeline.preprocessing, dataset)
        dataset = labelled_rows(dataset, request.shot, request.seed, adding=True)
        earlier.check_keypoints(dataset, as_source(support))
        _check_genes(earlier, dataset)
    else:
        pipeline, dataset = _new_pipeline(request, support, descriptions)

    descriptions = {**(earlier.descriptions if earlier else {}), **descriptions}
    if attributes and not pipeline.spec.is_zero_shot:
        raise InputError(f"--attributes is for zero-shot methods, and {pipeline.spec.method_name} would not use them.")
    if pipeline.preprocessing.task != registry.CLASSES:
        return fitted_to_targets(pipeline.extended(dataset), dataset, earlier, descriptions, request.progress)
    check_attributes(dataset.present, attributes)
    classes = tuple(sorted({*dataset.present, *descriptions, *attributes, *(earlier.classes if earlier else ())}))
    spellings = Counter(name.casefold() for name in classes)
    if alike := [name for name in classes if spellings[name.casefold()] > 1]:
        log.warning(f"{some(alike)} differ only in letter case, and are separate classes.")
    check_classes(classes, len(dataset) + (len(earlier.y) if earlier else 0), dataset.source)
    pipeline = pipeline.extended(dataset)
    examples = encoded_examples(pipeline, dataset, earlier, request.progress)
    if earlier and earlier.vectors is None:  # A class that has lost its last example to a new label goes with it.
        gone = set(earlier.examples.labels) - {*examples.labels, *dataset.present, *descriptions}
        classes = tuple(name for name in classes if name not in gone)
        check_classes(classes, len(examples.labels), dataset.source)
    examples = examples.in_fixed_order()
    kept: dict[str, Any] = {"label_types": earlier.label_types, "reject": earlier.reject} if earlier else {}
    kept |= _about_concepts(pipeline, dataset, support, earlier)
    blank = Fitted(pipeline, classes, descriptions, examples, **kept)
    if not pipeline.spec.is_zero_shot:
        blank = dataclasses.replace(blank, names=encoded_names(pipeline, classes, descriptions, examples))
        return tuned(blank, _chose_concepts(request, pipeline, earlier))
    if earlier and not attributes and not request.descriptions:
        if classes != earlier.classes:
            raise InputError(
                "A new class needs a vector. Give the --attributes or --descriptions of all classes again."
            )
        return with_bias(dataclasses.replace(blank, vectors=earlier.vectors))
    vectors = class_vectors(classes, attributes, descriptions, request.precision)
    if earlier and earlier.vectors is not None and not attributes and earlier.vectors.shape[1] != vectors.shape[1]:
        raise InputError(
            "The classifier has attributes, which descriptions alone would replace. Give --attributes too."
        )
    return with_bias(dataclasses.replace(blank, vectors=vectors), request.val)


def fit(
    support: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    method: Method | None = None,
    encoder: str | Encoder | None = None,
    model: ModelLike | None = None,
    options: Mapping[str, Any] | None = None,
    descriptions: Descriptions | None = None,
    attributes: Any = None,
    concepts: Any = None,
    shot: int | None = None,
    seed: int = 0,
    add: bool = False,
    overwrite: bool = False,
    precision: str = "auto",
    progress: bool = True,
) -> Fitted:
    """Encode the support, adapt a head to it and calibrate it. The result's `review` says how well that went.

    Args:
        support: labelled examples as `load_data` takes them, or a list of class names. Rows without a label are
            left out, and a row without text names a class.
        out: a new or empty folder to save to.
        method: a name, "my_module:my_head" or a head; by default "kernel-ridge" or its like for the task, "comet" with
            concepts, or the model's own. A saved model with your own method or encoder needs it named again.
        encoder: pretrained encoders, joined by "+"; by default those that suit the input.
        model: instead, a model from `train`, or its folder.
        options: the method's options by name, and the encoder's as "encoder.name".
        descriptions: what each class means: a mapping from labels, a JSON file of one, or a table.
        attributes: numbers for each class, which then needs no example: a table, a mapping or its JSON file, or "cub".
        concepts: as for `Source`.
        shot: use only so many examples of each class, drawn with `seed`.
        add: add the support to the classifier in `out`. An example that it has already takes the new label.
        overwrite: replace a model in `out`.
        precision: of a pretrained encoder: "auto", "float32" or "bfloat16".
        progress: show progress on standard error.
    """
    if not isinstance(out, str | os.PathLike | None):
        raise InputError("The second argument is the output folder. Give examples and labels as one pair: fit((x, y)).")
    choices = method, encoder, model, options, descriptions, shot, seed, precision, progress, attributes
    request = Request(as_source(support, concepts), *choices)
    folder = None if out is None else Path(out).expanduser()
    if add and (folder is None or not (folder / store.DESCRIPTION).is_file()):
        raise InputError(f"--add needs a folder from `jfsl fit` as --out, and {folder} is none.")
    if folder is None:
        return fitted_to(request)
    store.check_writable(folder, replace=add or overwrite)
    # Two runs that add at once would each lose the other's examples.
    with claimed(folder, store.FILES) if add else contextlib.nullcontext():
        earlier = as_saved(folder, method, encoder) if add else None
        if isinstance(earlier, Model):
            raise InputError(f"{folder} is from `jfsl train`. Fit with --model {folder} and another --out first.")
        if earlier and (request.changes(earlier) or overwrite):
            raise InputError(
                "--add keeps the classifier's method and encoder. Leave out the options that choose others."
            )
        fitted = fitted_to(request, earlier)
        if add:
            fitted.write(folder)
        else:
            fitted.save(folder, overwrite=overwrite)
    return dataclasses.replace(fitted, folder=folder)
