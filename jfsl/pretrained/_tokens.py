"""From texts to windows of token ids, and from windows to batches."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jfsl.pretrained._bert import Tokens

Window = list[int]
TEXTS_PER_ROW = 32
_PACKED_ROW, _SHORTEST_ROW = 128, 16


class Windows:
    """Cuts a text that exceeds `limit` tokens into even windows, each with the special tokens and the prompt."""

    def __init__(self, file: Path, limit: int, prompt: str, lower: bool) -> None:
        import tokenizers

        tokenizer: Any = tokenizers.Tokenizer.from_file(str(file))
        if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
            tokenizer.padding = tokenizer.truncation = None
            tokenizer = tokenizer.compile()
        else:
            tokenizer.no_padding()
            tokenizer.no_truncation()
        self.tokenizer, self.limit, self.prompt, self.lower = tokenizer, limit, prompt, lower
        # Every supported architecture opens a text with one special token, and closes it with one.
        self.opening = len(self._ids([prompt.strip()])[0]) - 1
        self.edges = self._ids([""])[0]

    def _ids(self, texts: list[str]) -> list[Window]:
        texts = [text.lower() for text in texts] if self.lower else texts
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]

    def plain(self, texts: list[str]) -> list[Window]:
        """The tokens without the two special ones."""
        return [ids[1:-1] for ids in self._ids(texts)]

    def _cut(self, ids: Window) -> list[Window]:
        if len(ids) <= self.limit:
            return [ids]
        body = ids[self.opening : -1]
        count = -(-len(body) // (self.limit - self.opening - 1))
        edges = [len(body) * i // count for i in range(count + 1)]
        return [ids[: self.opening] + body[a:b] + ids[-1:] for a, b in itertools.pairwise(edges)]

    def __call__(self, texts: Sequence[str]) -> list[list[Window]]:
        return [self._cut(ids) for ids in self._ids([self.prompt + text.strip() for text in texts])]


def as_tokens(windows: Sequence[Window], rows: Sequence[Sequence[int]], length: int) -> Tokens:
    """Lay the windows that each of `rows` numbers end to end."""
    ids, slots = np.zeros((len(rows), length), np.int32), np.full((len(rows), length), -1, np.int32)
    for row, numbers in enumerate(rows):
        end = 0
        for slot, number in enumerate(numbers):
            start, end = end, end + len(windows[number])
            ids[row, start:end], slots[row, start:end] = windows[number], slot
    return Tokens(ids, slots)


def _row_length(tokens: int) -> int:
    """128, 256, 384, 512, 768, ...: each length is a program to compile, so there are few."""
    step = max(_PACKED_ROW, 1 << max((tokens - 1).bit_length() - 2, 0))
    return step * -(-tokens // step)


def lone_lengths(limit: int) -> list[int]:
    """The lengths of a row that is encoded by itself: 16, 32, 48, 64, 96, 128, 192, ..., and the model's `limit`."""
    lengths = {size << i for size in (_SHORTEST_ROW, 3 * _SHORTEST_ROW) for i in range(limit.bit_length())}
    return sorted({min(length, limit) for length in lengths} | {limit})


def pack(lengths: Sequence[int], budget: int) -> Iterator[tuple[list[list[int]], int]]:
    """Batches of about `budget` tokens: each row's windows by number, and the length of a row.

    A row takes the longest window that still fits until none does, so that little is padding.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        length = _row_length(lengths[waiting[-1]])
        rows: list[list[int]] = [[] for _ in range(max(1, budget // length))]
        for row in rows:
            room = length
            while len(row) < TEXTS_PER_ROW and (fits := bisect.bisect(waiting, room, key=lengths.__getitem__)):
                row.append(waiting.pop(fits - 1))
                room -= lengths[row[-1]]
        yield rows, length
