"""The named data sets."""

import dataclasses

from jfsl.registry._tasks import CLASSES, VALUES


@dataclasses.dataclass(frozen=True)
class NamedSet:
    reader: str  # called with the image size, or None
    summary: str
    download: bool
    task: str = CLASSES
    concepts: str | None = None  # those that it has, for a method that needs some


DATASETS = {
    "glyphs": NamedSet("jfsl.data._glyphs:glyphs", "distorted printed characters, rendered locally", False),
    "sinusoids": NamedSet("jfsl.data._sinusoids:sinusoids", "5,000 sine waves, as regression tasks", False, VALUES),
    "omniglot": NamedSet("jfsl.data._omniglot:omniglot", "1,623 handwritten characters in 4 rotations", True),
    "cub": NamedSet("jfsl.data._cub:cub", "photos of 200 species of bird", True, concepts="parts"),
    "20news": NamedSet("jfsl.data._newsgroups:newsgroups", "posts from 20 Usenet groups", True),
    "fewrel": NamedSet("jfsl.data._fewrel:fewrel", "sentences that state 80 relations between entities", True),
    "banking77": NamedSet("jfsl.data._intents:banking77", "77 intents of a bank's customers", True),
    "clinc150": NamedSet("jfsl.data._intents:clinc150", "150 intents of an assistant's users", True),
}


def named_set(location: object) -> NamedSet | None:
    """The set that a `Source`'s location names, if any."""
    return DATASETS.get(location) if isinstance(location, str) else None
