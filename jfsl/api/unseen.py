"""`jfsl.evaluate` for zero-shot methods: fit on the seen classes, and score all examples of the unseen ones."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jfsl.api.assess import assess_zero_shot
from jfsl.api.candidates import Method, share_out
from jfsl.api.classes import descriptions_of, without_seen
from jfsl.api.fit import Request, fitted_to
from jfsl.api.zero_shot import attributes_in, check_attributes
from jfsl.data import SplitsLike, draw_splits, load_data, resolve_splits
from jfsl.errors import InputError, check_choice, check_count, log, some
from jfsl.model import Model
from jfsl.registry import ZERO_SHOT
from jfsl.results import Card
from jfsl.source import as_source

_SEEN_QUERIES = 0.2


def evaluate_unseen(
    request: Request, methods: Sequence[Method], splits: SplitsLike | None, part: str, shot: int
) -> Card:
    """The classes before `part` are seen, and a fifth of their examples are queries. Those of `part` have `shot`."""
    check_choice("--classes", part, ("test", "val"))
    check_count("shot", shot, 0)
    source, model = as_source(request.support), request.model if isinstance(request.model, Model) else None
    dataset = load_data(source, like=model.preprocessing if model else None, decode=False)
    if dataset.targets is not None or dataset.owners is not None or dataset.groups is not None:
        raise InputError("Zero-shot methods need one class for each example, and are split by classes alone.")
    split = dataset.splits if splits is None else resolve_splits(splits, dataset)
    if split is None:
        split = draw_splits(dataset, request.seed, 2, 3, model.seen if model else ())
        log.warning(f"{dataset.source} has no class split, so one is drawn from the seed. --splits gives another.")
    seen = split.train + (split.val if part == "test" else ())
    unseen = without_seen(getattr(split, part), {*dataset.seen, *(model.seen if model else ())}, dataset.source)
    if len(unseen) < 2:
        raise InputError(f"The split needs at least two {part} classes. Add some, or choose others with --classes.")
    attributes, descriptions = attributes_in(request.attributes), descriptions_of(dataset, request.descriptions)
    check_attributes(seen + unseen, attributes)
    dataset = dataclasses.replace(dataset.select(seen + unseen), parts=None)
    sizes = dataset.sizes
    if small := [name for name in unseen if sizes[name] <= shot]:
        raise InputError(f"{dataset.source}: {some(small)} has no example beside its {shot} shots. Lower --shot.")
    kept = np.array([shot if name in unseen else size - int(_SEEN_QUERIES * size) for name, size in sizes.items()])
    taught = dataset.ranks(request.seed) < kept[dataset.y]
    support, queries = (dataset.take(np.flatnonzero(rows)) for rows in (taught, ~taught))
    request = dataclasses.replace(
        request,
        support=dataclasses.replace(source, location=support),
        attributes={name: attributes[name] for name in seen + unseen} if attributes else None,
        descriptions={name: descriptions.get(name, "") for name in seen + unseen},
        val=split.val if part == "test" else (),
    )
    cards = [
        assess_zero_shot(
            fitted_to(dataclasses.replace(request, method=method, options=options)), queries, request.progress, seen
        )
        for method, options in zip(methods, share_out(methods, request.options or {}), strict=True)
    ]
    title = (
        f"{dataset.source}: {len(seen):,} seen classes, and {len(unseen):,} unseen {part} classes with {shot} examples "
        f"each; {len(queries):,} queries, seed {request.seed}. Accuracies are means over the classes."
    )
    return Card(ZERO_SHOT, title, [*(card.results[0] for card in cards), cards[0].results[1]])
