"""A run's data in the form that its method takes, and the arrays that all of its episodes share."""

from jfsl import store
from jfsl.api.plan._types import Earlier, Request
from jfsl.api.reading import read_for
from jfsl.concepts import decoded_for
from jfsl.data import Dataset, Preprocessing, Splits, load_data
from jfsl.errors import InputError
from jfsl.lexicon import Lexicon
from jfsl.model import Model
from jfsl.pipeline import check_texts, frozen
from jfsl.pretrained import split_encoder
from jfsl.source import Source
from jfsl.spec import Spec


def read(source: Source, request: Request, words: bool, earlier: Earlier) -> Dataset:
    """The data, in the form of any earlier run. With `words`, the method reads them."""
    if not earlier:
        return read_for(source, request.encoder, request.precision, words=words)
    form = Preprocessing(**earlier["preprocessing"])
    dataset = decoded_for(load_data(source, like=form, decode=False), form, request.precision)
    if split_encoder(request.encoder)[0]:
        asked = read_for(dataset, request.encoder, request.precision, words=form.as_words).preprocessing
        if (asked.pretrained, asked.words and asked.words[:3]) != (form.pretrained, form.words and form.words[:3]):
            raise InputError(f"The earlier run has another encoder than {request.encoder}. Leave out --encoder.")
    return dataset


def shared_arrays(
    spec: Spec, dataset: Dataset, splits: Splits, init: Model | None, precision: str
) -> store.Arrays | None:
    """The vocabulary, and what the head prepares. All their statistics are those of the training classes."""
    words, prepare = dataset.preprocessing.words, spec.learner.head.prepare
    if not (words or prepare):
        return None
    rows = dataset.select(splits.train)
    # A file of vectors is read only now, but an encoder can still give the test classes' words theirs afterwards.
    others = dataset.select(splits.val if words and words.distilled else splits.val + splits.test).x
    if init and words:
        lexicon: Lexicon | None = Lexicon(words, init.weights.shared, precision).knowing(rows.x).knowing(others)
    else:
        lexicon = Lexicon.of(rows, others, precision)
    check_texts(rows, lexicon)
    prepared = (
        prepare(frozen(rows, precision, lexicon=lexicon), rows.y if rows.targets is None else rows.targets)
        if prepare
        else {}
    )
    return {**(lexicon.arrays if lexicon else {}), **prepared}
