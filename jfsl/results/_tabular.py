"""An evaluation, or several, as text, markup or a data frame."""

import abc
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jfsl.errors import check_choice
from jfsl.results._tables import Table

if TYPE_CHECKING:
    from jfsl.results._evaluation import Evaluation


class Tabular(abc.ABC):
    """What `Evaluation` and `Sweep` can be turned into."""

    @abc.abstractmethod
    def tables(self) -> list[Table]: ...

    @abc.abstractmethod
    def each_size(self) -> Sequence["Evaluation"]:
        """An evaluation for each way and shot."""

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def _repr_html_(self) -> str:
        return "\n".join(each.html() for each in self.tables())

    def to_markdown(self) -> str:
        return "\n\n".join(each.markdown() for each in self.tables()) + "\n"

    def to_latex(self) -> str:
        return "\n\n".join(each.latex() for each in self.tables()) + "\n"

    def to_frame(self, what: str = "results") -> Any:
        """A pandas data frame of the "results", the "comparisons", or every method's metrics on the "episodes"."""
        import pandas as pd

        check_choice("table", what, ("results", "comparisons", "episodes"))
        frames = []
        for each in self.each_size():
            about = {key: getattr(each, key) for key in ("data", "split", "images", "way", "shot", "query", "seed")}
            if what == "episodes":
                numbered = {key: about[key] for key in ("images", "way", "shot")}
                numbered["episode"] = range(each.results[0].episodes)
                parts = ({"name": r.name} | {name: r.values[name] for name in r.metrics} for r in each.results)
                frames += [pd.DataFrame(numbered | part) for part in parts]
            else:
                rows = each.to_dict().get(what, [])
                frames.append(pd.DataFrame([{k: _flat(v) for k, v in (row | about).items()} for row in rows]))
        return pd.concat(frames, ignore_index=True)


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | tuple) else value
