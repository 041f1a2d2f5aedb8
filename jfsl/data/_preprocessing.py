"""The form of a data set's examples, which a model saves so that it reads new data in the same way."""

import dataclasses
from typing import Any, NamedTuple

from jfsl.registry import CLASSES

FROM_FILE = "file"  # the revision of word vectors that a file gave


class Stage(NamedTuple):
    """A pretrained encoder, as a model remembers it."""

    name: str
    revision: str
    width: int
    entities: bool = False  # it encodes the relation between a text's two tagged entities
    tuned: bool = False  # the method's own encoder runs it, with weights of its own


class Wording(NamedTuple):
    """How texts become words, and those vectors. The vocabulary itself is among a model's arrays."""

    vectors: Stage | None  # the pretrained encoder or the file that they come from; None for a bag of words
    width: int
    pooling: str | None  # the encoder that makes one vector of a text's words, unless a trained part takes them
    length: int  # the words that count, from the start of a text
    dictionary: str
    entities: bool
    segmenter: str = "jieba"

    @property
    def distilled(self) -> bool:
        return self.vectors is not None and self.vectors.revision != FROM_FILE


class Cells(NamedTuple):
    """The kind of `values` that cells must have. Counts are totalled over the `genes`, which had these `shares`."""

    values: str
    genes: tuple[str, ...]
    shares: tuple[float, ...]
    asked: int | None = None  # the number of genes that the user gave
    left_out: int = 0


class ConceptSet(NamedTuple):
    """The concepts beside the whole input.

    Their `kind` is "columns", "words" or "pixels", whose `members` are places in an example's flat values; or "parts"
    or "landmarks", which are points. The `words` of lists have the first columns of a bag. A landmark is where the
    pretrained `finder` has the patch most like its centre. `origin` is a digest of what the user gave.
    """

    kind: str
    names: tuple[str, ...]
    members: tuple[tuple[int, ...], ...] = ()
    words: tuple[str, ...] = ()
    finder: Stage | None = None
    centres: tuple[tuple[float, ...], ...] = ()
    origin: str = ""

    @property
    def are_points(self) -> bool:
        return self.kind in ("parts", "landmarks")


def _tuples(value: Any) -> Any:
    """JSON has only lists."""
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """How files became examples. A model keeps it, so that later files are read in the same way.

    Attributes:
        shape: the shape of one example, as a model's own encoder meets it.
        pixels: examples are images whose values run from 0 to 1, or bytes that stand for those.
        inverted: dark became light, so that ink is 1 and paper 0. None for arrays, where nobody knows.
        columns: the names of a table's features, in order.
        content: "numbers", or "texts", "images" or "cells" where examples stay as they came until they are encoded.
        pretrained: the encoders that turn those into vectors, which are joined.
        words: instead, how texts are read word by word.
        units: the centre and the spread by which each column is standardised.
        cells: before that, how cells are normalised.
        task: "classification", "multi-label", or "regression" of the `target_columns`.
        crop: images are cropped to boxes. False where the user has asked for whole ones, and None if nothing was said.
        shorter_side: images are not stretched to the shape: their shorter side is scaled to this, and the centre kept.
    """

    shape: tuple[int, ...]
    pixels: bool = False
    inverted: bool | None = None
    columns: tuple[str, ...] | None = None
    label_column: str | None = None
    class_depth: int | None = None
    content: str = "numbers"
    text_columns: tuple[str, ...] | None = None
    pretrained: tuple[Stage, ...] = ()
    words: Wording | None = None
    units: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    cells: Cells | None = None
    layer: str | None = None
    batch_column: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    concepts: ConceptSet | None = None
    task: str = CLASSES
    target_columns: tuple[str, ...] | None = None
    single_label: bool = False
    crop: bool | None = None
    shorter_side: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        object.__setattr__(self, "columns", self.columns and tuple(self.columns))
        object.__setattr__(self, "text_columns", self.text_columns and tuple(self.text_columns))
        object.__setattr__(self, "target_columns", self.target_columns and tuple(self.target_columns))
        object.__setattr__(self, "pretrained", tuple(Stage(*stage) for stage in self.pretrained))
        if self.words:
            vectors, *rest = self.words
            object.__setattr__(self, "words", Wording(vectors and Stage(*vectors), *rest))  # type: ignore[arg-type]
        object.__setattr__(self, "units", _tuples(self.units))
        object.__setattr__(self, "cells", self.cells and Cells(*_tuples(self.cells)))
        if self.concepts:
            concepts = ConceptSet(*_tuples(self.concepts))
            object.__setattr__(self, "concepts", concepts._replace(finder=concepts.finder and Stage(*concepts.finder)))

    def outputs(self, way: int) -> int:
        """How many scores a query gets in episodes of this way."""
        return len(self.target_columns or ()) or way

    @property
    def holds_images(self) -> bool:
        return self.pixels or len(self.shape) == 3

    @property
    def picture_note(self) -> str | None:
        """The size and the cropping of images, for a table of results. None for other data."""
        if self.content == "images":
            size = "the encoder's size" if self.pretrained else "their own size"
        elif self.pixels or self.shape[2:] in ((1,), (3,)):
            size = "the centre at " * bool(self.shorter_side) + f"{self.shape[1]}x{self.shape[0]}"
        else:
            return None
        return f"{size}, {'cropped to boxes' if self.crop else 'whole images'}"

    @property
    def tuned(self) -> bool:
        """Whether a model's own encoder meets a pretrained one's inputs, and not its vectors."""
        return any(stage.tuned for stage in self.pretrained)

    @property
    def as_words(self) -> bool:
        """Whether a model's own encoder or head meets the words themselves."""
        return self.words is not None and self.words.pooling is None


PICTURES = Preprocessing((), pixels=True, inverted=False, content="images")
TEXTS = Preprocessing((), content="texts")
