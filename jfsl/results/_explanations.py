"""Why each query got its answer."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

from jfsl.text import shown, table


class Evidence(NamedTuple):
    """One reason for an answer. Its `kind` says what its weight is:

    "example", "name"   its likeness to the query
    "word"              its share of the answer's lead, or under word attention, of the attention
    "topic"             the share of the attention that goes to the topic's words
    "routing"           an example's share of its class's prototype
    """

    name: str
    weight: float
    kind: str
    label: str | None = None  # the class of anything but a word


class Explanation(NamedTuple):
    input: str
    label: str
    probability: float
    runner_up: str
    evidence: tuple[Evidence, ...]  # strongest first

    def __str__(self) -> str:
        answer = f"{shown(self.label)} ({self.probability:.2f}), ahead of {shown(self.runner_up)}"
        words = ", ".join(f"{shown(e.name)} {e.weight:.2f}" for e in self.evidence if e.kind == "word")
        rows = [("  answer", answer), *([("  words", words)] if words else [])]
        for kinds in (("topic",), ("example", "name"), ("routing",)):
            chosen = [e for e in self.evidence if e.kind in kinds]
            rows += [(f"  {e.kind}", f"{e.weight:.2f} [{shown(e.label or '', 40)}] {shown(e.name)}") for e in chosen]
        return f"{shown(self.input, 110)}\n{table(rows)}"


@dataclasses.dataclass(frozen=True)
class Explanations:
    """One `Explanation` for each query, in input order."""

    explanations: tuple[Explanation, ...]

    def __len__(self) -> int:
        return len(self.explanations)

    def __getitem__(self, row: int) -> Explanation:
        return self.explanations[row]

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.explanations)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"explanations": [each._asdict() | {"evidence": [e._asdict() for e in each.evidence]} for each in self]}

    def __str__(self) -> str:
        return "\n\n".join(map(str, self))
