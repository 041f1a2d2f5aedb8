"""`jfsl.embed`: features for every example."""

import dataclasses
import itertools
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from jaxtyping import Float

from jfsl import engine
from jfsl.api.candidates import Candidate, Method, lone_model
from jfsl.api.classes import choose_classes, group_split
from jfsl.api.progress import bar
from jfsl.api.reading import check_new_file, model_or_encoder, read_for
from jfsl.api.settling import check_readers, settled
from jfsl.data import Data, Dataset, Preprocessing, SplitsLike, load_data, split_by_groups
from jfsl.encoders import Encoder
from jfsl.episodes import as_float
from jfsl.errors import InputError, log
from jfsl.files import write_whole
from jfsl.lexicon import Lexicon
from jfsl.model import Model, ModelLike
from jfsl.pipeline import Pipeline, as_vectors, check_texts, frozen, picture_note
from jfsl.pretrained import split_encoder
from jfsl.registry import BASELINES, CLASSES, ENCODERS, VALUES
from jfsl.source import as_source
from jfsl.spec import Spec

Chunks = Iterator[Float[np.ndarray, "chunk d"]]


def _vectors(pipeline: Pipeline, dataset: Dataset, progress: bool) -> Chunks:
    """A lone pretrained encoder's vectors are given as it makes them, and not brought to length one."""
    lone = len(pipeline.preprocessing.pretrained) == 1 and pipeline.spec.encoder == "identity"
    with bar(progress, "encoding", len(dataset), "examples") as advance:
        for chunk in pipeline.chunks(dataset):
            check_texts(chunk, pipeline.lexicon)
            features = frozen(chunk, pipeline.precision, unit=False) if lone else as_float(pipeline.encode(chunk))
            yield as_vectors(features)
            advance(len(chunk))


def _write(path: Path, chunks: Chunks, shape: tuple[int, int], arrays: dict[str, Any], overwrite: bool) -> np.ndarray:
    """Write `x` into an .npz file as it comes, and give it back as a map of that file."""
    starts = []

    def fill(file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            with archive.open("x.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
                starts.append(file.tell())
                for chunk in chunks:
                    member.write(chunk.astype("<f4").tobytes())
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)

    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole({path: fill}, overwrite=overwrite)
    return np.memmap(path, "<f4", "r", starts[0], shape)


def embed(
    data: Data,
    out: str | os.PathLike[str] | None = None,
    *,
    model: ModelLike | None = None,
    method: Method | None = None,
    encoder: str | Encoder | None = None,
    splits: SplitsLike | None = None,
    classes: str | None = None,
    overwrite: bool = False,
    precision: str = "auto",
    progress: bool = True,
) -> Dataset:
    """Encode each example as one vector. The result is a data set in input order, ready for `evaluate`.

    Args:
        data: examples as `load_data` takes them. Labels may be missing.
        out: an `.npz` file to write as the vectors come, with arrays `x`, `y` (the labels), `input` (each file or
            row) and, from a trained model, `seen_classes`, which `evaluate` then leaves out. In regression, `y` has the
            targets, and `group` the tasks. Of a job's several processes, only the first writes it.
        model: a trained or fitted model, or its folder.
        method: the model's method again, if it is your own. An `encoder` of your own is given again too.
        encoder: instead of a model, one that needs no training. By default texts and images get the pretrained
            encoder that suits them, and numbers stay as they are.
        splits: a class split or its JSON file, for `classes`.
        classes: only the "test", "val" or "train" classes.
        overwrite: replace `out` if it exists.
        precision: of a pretrained encoder: "auto", "float32" or "bfloat16".
        progress: show progress on standard error.
    """
    target, progress = check_new_file(out if engine.leads() else None, ".npz", overwrite), progress and engine.leads()
    model, encoder = model_or_encoder(model, encoder)
    if splits is not None and classes is None:
        raise InputError("Say which part of the split to embed: --classes test, val or train.")
    saved = lone_model(model, method, encoder)
    if saved and saved.spec.owns_encoder:
        raise InputError("This model's encoder is part of its head, so an example has no features of its own.")
    if saved:
        dataset = load_data(data, like=saved.preprocessing, labelled=False, decode=False)
        pipeline = Pipeline(saved.spec, saved.weights, saved.preprocessing, precision)
    else:
        candidate = Candidate(Spec.of(BASELINES[CLASSES], split_encoder(encoder)[1] or "identity"))
        check_readers([candidate.spec], as_source(data), False)
        dataset = read_for(data, encoder, precision, photos=True, labelled=False)
        dataset = settled(dataset, as_source(data), dataset)
        candidate.check_trained(dataset.preprocessing)
        lexicon = Lexicon.of(dataset, precision=precision, portable=True)
        if lexicon and lexicon.wording.pooling and ENCODERS[lexicon.wording.pooling].by_rarity:
            log.warning(f"Words are weighted by their rarity in {dataset.source}. For other weights, give a --model.")
        if dataset.preprocessing.cells:
            log.warning(
                f"Genes are chosen and scaled by {dataset.source}. To compare with other files, give a --model."
            )
        pipeline = Pipeline(
            candidate.spec, candidate.weights(dataset.preprocessing, lexicon), dataset.preprocessing, precision
        )
    trained = [saved] if isinstance(saved, Model) else []
    if classes is not None and (classes != "all" or splits is not None):
        if (groups := group_split(dataset, as_source(data), splits, [each.training for each in trained])) is not None:
            dataset, splits = split_by_groups(dataset, groups, 0)[0], None
        dataset = dataset.select(choose_classes(dataset, classes, splits, trained)[1])

    # The features of classes that the model has learnt would flatter any method, so they stay marked as such.
    seen = tuple(sorted(set(dataset.seen).union(*(each.seen for each in trained))))
    engine.check_same((pipeline.spec.to_json(), dataset.present, len(dataset)), "their encoder or data")
    chunks, note = _vectors(pipeline, dataset, progress), picture_note(dataset, precision)
    first = next(chunks)
    if target:
        arrays = {"y": dataset.labels, "input": np.array(dataset.inputs)}
        arrays |= {name: np.array(value) for name, value in (("seen_classes", seen), ("picture_note", note)) if value}
        if dataset.preprocessing.task == VALUES and dataset.targets is not None:
            arrays |= {"y": dataset.targets, "group": dataset.labels}
        x = _write(target, itertools.chain([first], chunks), (len(dataset), first.shape[1]), arrays, overwrite)
    else:
        x = np.concatenate([first, *chunks])
    engine.wait()
    kept = {name: getattr(dataset.preprocessing, name) for name in ("task", "target_columns", "single_label")}
    form = Preprocessing(x.shape[1:], **kept)
    split = dataset.splits if dataset.present == dataset.classes else None
    return dataclasses.replace(
        dataset, x=x, preprocessing=form, splits=split, seen=seen, picture_note=note, uncentred=None, expressed=None
    )
