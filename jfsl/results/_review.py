"""What leave-one-out says about a support: how well it classifies itself, and where it looks wrong."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jfsl.results._blocks import Block, InBlocks, chosen_frame
from jfsl.text import shown

_MOST_PAIRS, _MOST_SUSPECTS, _SHOWN = 20, 100, 8


def confused_pairs(
    y: Int[np.ndarray, " n"], answers: Int[np.ndarray, " n"], classes: Sequence[str]
) -> list[dict[str, Any]]:
    """The pairs of classes that are most often taken for each other, in either direction."""
    counts = Counter(
        (min(pair), max(pair)) for pair in zip(y.tolist(), answers.tolist(), strict=True) if len(set(pair)) > 1
    )
    return [{"a": classes[a], "b": classes[b], "count": count} for (a, b), count in counts.most_common(_MOST_PAIRS)]


def suspects(
    probabilities: Float[np.ndarray, "n N"], y: Int[np.ndarray, " n"], inputs: Sequence[str], classes: Sequence[str]
) -> list[dict[str, Any]]:
    """The examples to which the others give another class with at least even odds, and at five times their own."""
    own, best, answers = probabilities[np.arange(len(y)), y], probabilities.max(1), probabilities.argmax(1)
    rows = np.flatnonzero((best >= 0.5) & (best >= 5 * own))
    return [
        {"input": inputs[i], "label": classes[y[i]], "looks_like": classes[answers[i]], "probability": float(best[i])}
        for i in rows[np.argsort(own[rows] / best[rows], kind="stable")][:_MOST_SUSPECTS]
    ]


@dataclasses.dataclass(frozen=True)
class Review(InBlocks):
    """`accuracy` is over the `held_out` examples, which are those of classes with two or more. With none, it is None.

    It is None too if the examples `chose_concepts`, since none of them is then truly held out.
    `baseline` is that of the nearest other example, and `named` counts the classes whose names count as evidence.
    """

    method: str = ""
    encoder: str = ""
    examples: int = 0
    classes: int = 0
    named: int = 0
    held_out: int = 0
    accuracy: float | None = None
    baseline: float | None = None
    confused: Sequence[dict[str, Any]] = ()
    suspects: Sequence[dict[str, Any]] = ()
    chose_concepts: bool = False

    def to_dict(self) -> dict[str, Any]:
        """What `jfsl fit --json` prints."""
        return dataclasses.asdict(self)

    def to_frame(self, what: str = "suspects") -> Any:
        """A pandas data frame of the "suspects", or of the "confused" pairs."""
        return chosen_frame(what, {"suspects": self.suspects, "confused": self.confused})

    def _blocks(self) -> list[Block]:
        names = f", and {self.named:,} class names" if self.named else ""
        title = f"{self.method} on {self.encoder}: {self.examples:,} examples of {self.classes:,} classes{names}"
        blocks: list[Block] = [title]
        if self.accuracy is None and not self.chose_concepts:
            return [title, "No class has two examples, so there is no leave-one-out accuracy."]
        blocks.append(
            "These examples chose the concepts, so they cannot measure the accuracy. Use `jfsl evaluate` on others."
            if self.chose_concepts
            else f"Leave-one-out accuracy: {self.accuracy:.1%} of {self.held_out:,} examples "
            f"(the nearest example alone: {self.baseline:.1%})"
        )
        if self.confused:
            pairs = [(shown(pair["a"]), shown(pair["b"]), str(pair["count"])) for pair in self.confused[:_SHOWN]]
            blocks.append([("most confused", "with", "mistakes"), *pairs])
        if self.suspects:
            rows = [
                (shown(row["input"], 60), shown(row["label"]), shown(row["looks_like"]), f"{row['probability']:.2f}")
                for row in self.suspects[:_SHOWN]
            ]
            blocks.append([("may be mislabelled", "label", "looks like", "probability"), *rows])
            if more := len(self.suspects) - len(rows):
                blocks.append(f"and {more} more, which --json lists")
        return blocks
