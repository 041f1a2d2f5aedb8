"""Evidence that a classifier holds: the nearest examples, and its head's attention, topics and routing."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int

from jfsl.api.answers import Answers
from jfsl.fitted import Fitted
from jfsl.heads import MASKED
from jfsl.results import Evidence

_LEAST = 0.01
_ROUTED = 20  # examples that are shown whatever the count


def example_evidence(
    fitted: Fitted, names: Sequence[str], likeness: Float[np.ndarray, " R"], answer: int, count: int
) -> list[Evidence]:
    """The answer's nearest examples, among which its name may be."""
    size = len(fitted.y)
    rows = np.flatnonzero(
        (np.concatenate([fitted.y, np.arange(len(likeness) - size)]) == answer) & (likeness > MASKED / 2)
    )
    return [
        Evidence(fitted.examples.inputs[row], float(likeness[row]), "example", fitted.classes[answer])
        if row < size
        else Evidence(names[answer], float(likeness[row]), "name", fitted.classes[answer])
        for row in rows[np.argsort(-likeness[rows], kind="stable")[:count]]
    ]


def _attended(ids: np.ndarray, attention: np.ndarray, words: Sequence[str], count: int) -> list[Evidence]:
    """Each word's share of the attention, over all of its places. One without a vector adds nothing to a text."""
    shares: Counter[int] = Counter()
    for row, share in zip(ids.tolist(), attention.tolist(), strict=True):
        shares[row] += share
    return [Evidence(words[row], float(share), "word") for row, share in shares.most_common(count) if row and share]


def _topics(fitted: Fitted, arrays: Mapping[str, np.ndarray], words: Sequence[str], count: int) -> list[Evidence]:
    """The topics that the attended words belong to, each named by its most telling words."""
    shares, names = arrays["topics"], [" ".join(words[row] for row in rows if row) for rows in arrays["topic_words"]]
    return [
        Evidence(names[topic], float(shares[topic]), "topic", fitted.classes[arrays["topic_classes"][topic]])
        for topic in np.argsort(-shares, kind="stable")[:count]
        if shares[topic] > _LEAST
    ]


def _routed(fitted: Fitted, couplings: np.ndarray, answer: int, count: int) -> list[Evidence]:
    """The examples of the answer's class, each with its share of that class's prototype."""
    inputs, label, rows = fitted.examples.inputs, fitted.classes[answer], np.flatnonzero(fitted.y == answer)
    return [
        Evidence(inputs[row], float(couplings[row]), "routing", label)
        for row in rows[np.argsort(-couplings[rows], kind="stable")[: max(count, _ROUTED)]]
    ]


def head_evidence(part: Answers, classes: Int[np.ndarray, " Q"], count: int) -> list[list[Evidence]]:
    """For each query, whose answer is in `classes`. The lists are empty for a head that has none of these."""
    fitted, lexicon = part.fitted, part.fitted.pipeline.lexicon
    arrays, words, lists = fitted.evidence(part.features), ["", *(lexicon.ids if lexicon else ())], []
    for row, answer in enumerate(classes):
        own, found = {name: values[row] for name, values in arrays.items()}, []
        if "words" in own and fitted.pipeline.head_reads_words:
            ids = part.features.ids[row]
            found += _attended(ids, own["words"] * fitted.weights.shared["known"][ids], words, count)
        if "topics" in own:
            found += _topics(fitted, own, words, count)
        if "routing" in own:
            found += _routed(fitted, own["routing"], answer, count)
        lists.append(found)
    return lists
