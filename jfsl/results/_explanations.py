"""Why each query got its answer."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

from jfsl.text import shown, table


class Evidence(NamedTuple):
    """An "example" or a class's "name", weighed by its likeness to the query; or a "word", by its share of the lead."""

    name: str
    weight: float
    kind: str
    label: str | None = None  # the class of an example or a name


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
        rows += [
            (f"  {e.kind}", f"{e.weight:.2f} [{shown(e.label, 40)}] {shown(e.name)}") for e in self.evidence if e.label
        ]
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
