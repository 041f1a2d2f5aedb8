"""The words that matter to an answer, found by taking each out of the text."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jfsl.api.answers import answers
from jfsl.api.support import texts_as_data
from jfsl.data import ENTITY_TAG, spans_of_words
from jfsl.fitted import Fitted
from jfsl.results import Evidence

_WORDS_TO_TRY = 16  # Each is one more text to encode.
Spans = list[tuple[int, int]]


def _leads(fitted: Fitted, texts: Sequence[Sequence[str]], classes: Int[np.ndarray, " Q"]) -> list[np.ndarray]:
    """For each query's list of texts, how far the score of its class lies above the mean of all classes."""
    sizes = [len(each) for each in texts]
    if not any(sizes):
        return [np.zeros(0)] * len(texts)
    parts = answers(fitted, texts_as_data(list(itertools.chain(*texts))), progress=False, notes=False)
    scores = np.concatenate([part.scores for part in parts])
    leads = scores[np.arange(len(scores)), np.repeat(classes, sizes)] - scores.mean(1)
    return np.split(leads, np.cumsum(sizes)[:-1])


def _occurrences(text: str) -> dict[str, Spans]:
    """Where each word is, under the spelling in which it first comes."""
    found = defaultdict(list)
    for start, end in spans_of_words(ENTITY_TAG.sub(lambda tag: " " * len(tag[0]), text)):
        found[text[start:end].casefold()].append((start, end))
    return {text[slice(*spans[0])]: spans for spans in found.values()}


def _without(text: str, spans: Spans) -> str:
    edges = [0, *itertools.chain(*spans), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def word_evidence(
    fitted: Fitted, texts: Sequence[str], classes: Int[np.ndarray, " Q"], count: int
) -> list[list[Evidence]]:
    """A word's weight is the share of the answer's lead that goes when the word is taken out of the text.

    Of a long text, only the words are tried that point most to the answer by themselves.
    """
    places = [_occurrences(text) for text in texts]
    alone = _leads(fitted, [list(words) if len(words) > _WORDS_TO_TRY else [] for words in places], classes)
    tried = [
        [list(words)[i] for i in np.argsort(-leads, kind="stable")[:_WORDS_TO_TRY]] if len(leads) else list(words)
        for words, leads in zip(places, alone, strict=True)
    ]
    variants = [
        [text, *(_without(text, at[word]) for word in words)]
        for text, at, words in zip(texts, places, tried, strict=True)
    ]
    evidence = []
    for words, leads in zip(tried, _leads(fitted, variants, classes), strict=True):
        losses = leads[0] - leads[1:]
        shares = losses / max(leads[0], losses.max(initial=1e-9))
        evidence.append(
            [Evidence(words[i], float(shares[i]), "word") for i in np.argsort(-shares)[:count] if shares[i] > 0.01]
        )
    return evidence
