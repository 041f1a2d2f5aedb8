"""A text model for sentences in which two entities are tagged, where the class is the relation between them."""

import functools
import re

import numpy as np
from jaxtyping import Float

from jfsl.data import ENTITY_TAG, language, unit_rows
from jfsl.pretrained._base import Examples
from jfsl.pretrained._bert import Pooling
from jfsl.pretrained._hub import Snapshot
from jfsl.pretrained._text import TextModel
from jfsl.pretrained._tokens import Window

_QUESTIONS = {"Chinese": "<e2>是<e1>的<blank>。"}
_QUESTION = "<e2> is the <blank> of <e1>."
_LONGEST_ENTITY = 16  # tokens, in the question
Places = list[range]


class EntityModel(TextModel):
    """The sentence is followed by "<e2> is the [MASK] of <e1>.", and gives four vectors of length one, end to end:
    the means of all tokens, of each entity's tokens, and the mask's. A text without tags gives its mean four times.
    """

    def __init__(self, snapshot: Snapshot, precision: str) -> None:
        super().__init__(snapshot, precision)
        self.width = 4 * self.module.shape.width

    def _content(self, example: str) -> bytes:
        return b"entities\0" + example.encode()

    @functools.cached_property
    def _blank(self) -> Window:
        return min(self._windows.plain(["[MASK]", "<mask>"]), key=len)

    def _window(self, text: str) -> tuple[Window, Places]:
        """The tokens, and the places of those that each vector is the mean of."""
        pieces = ENTITY_TAG.split(text)
        tags: dict[str, int] = {}
        body: Window = []
        spaced = [" " * bool(i) + piece.strip() if piece.strip() else "" for i, piece in enumerate(pieces[::2])]
        for tag, ids in zip(["", *pieces[1::2]], self._windows.plain(spaced), strict=True):
            tags.setdefault(tag, len(body))
            body += ids
        spans = {f"<e{i}>": range(tags.get(f"<e{i}>", 0), tags.get(f"</e{i}>", 0)) for i in (1, 2)}
        question: Window = []
        blank = range(0)
        if all(spans.values()):
            slots = {tag: body[span.start : span.stop][:_LONGEST_ENTITY] for tag, span in spans.items()}
            for part in re.split(r" ?(<\w+>)", _QUESTIONS.get(language([text]), _QUESTION)):
                if part == "<blank>":
                    blank, question = range(len(question), len(question) + len(self._blank)), question + self._blank
                else:
                    question += slots.get(part) or self._windows.plain([part])[0]
        # Of a text that is too long, the part is kept that begins shortly before its first entity.
        room = max(self.limit - 2 - len(question), 1)
        skip = max(min(min(span.start for span in spans.values()) - room // 8, len(body) - room), 0)
        body, (first, last) = body[skip : skip + room], self._windows.edges
        window = [first, *body, *question, last][: self.limit]
        places = [range(1 + span.start - skip, 1 + min(span.stop - skip, len(body))) for span in spans.values()]
        places.append(range(1 + len(body) + blank.start, min(1 + len(body) + blank.stop, len(window))))
        return window, [each or range(len(window)) for each in (range(0), *places)]

    def _encode(self, examples: Examples) -> Float[np.ndarray, "n d"]:
        windows, places = zip(*map(self._window, examples), strict=True)
        vectors = np.empty((len(windows), self.width), np.float32)
        for numbers, states in self._rows(self.module.clone(pooling=Pooling("tokens")), windows, len(windows) == 1):
            for number in numbers:
                means = np.stack([states[each.start : each.stop].mean(0, np.float32) for each in places[number]])
                vectors[number], states = unit_rows(means).ravel() / 2, states[len(windows[number]) :]
        return vectors
