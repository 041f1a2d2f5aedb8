"""Models that earlier releases saved give the same answers, and damaged copies of them do no harm."""

import contextlib
import copy
import functools
import hashlib
import json
import operator
import os
import random
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from pandas.testing import assert_frame_equal

import jfsl
from jfsl import InputError, registry, store
from tests.saved.make import FORMS, KINDS, answers, tiny_hub

HERE = Path(__file__).parent
MODELS = sorted(path.parent for path in HERE.glob("format*/*/*/model.json"))
# Other methods and encoders add only arrays, so damage is tried on these.
DAMAGED = [path for path in MODELS if KINDS[path.parent.name] in FORMS and path.name in ("trained", "fitted")]
each_model, each_form = (
    pytest.mark.parametrize("model", paths, ids=lambda path: "-".join(path.parts[-3:])) for paths in (MODELS, DAMAGED)
)
VECTORS = HERE / "format1/vectors"
GONE = object()
NUMBERS = -1, 0, 1, 7, 0.5, 10**6, 10**12, 10**400, 1e300, float("nan"), float("inf")
NAMES = "", "x", "../outside", "../../outside", "canary:run", "canary.py:run", "a\0b", "\ud800", "<function>", "custom"
VALUES = GONE, None, True, [], [[]], [1], ["x"], {}, {"x": 1}, *NUMBERS, *NAMES


@pytest.fixture(scope="module", autouse=True)
def hub(tmp_path_factory):
    with tiny_hub(tmp_path_factory.mktemp("hub")):
        yield


def test_the_present_format_has_a_model_of_each_kind_and_method():
    found = [path for path in MODELS if path.parts[-3] == f"format{store.FORMAT_VERSION}"]
    descriptions = [json.loads((path / "model.json").read_bytes()) for path in found]
    assert {path.parent.name for path in found} == KINDS.keys()
    assert {each["method"] for each in descriptions} == registry.METHODS.keys()
    trained = {name for name, entry in registry.ENCODERS.items() if entry.trained}
    assert {each["encoder"] for each in descriptions} >= trained


@each_model
def test_it_gives_the_answers_that_it_gave(model):
    expected = json.loads((model.parent / "expected.json").read_bytes())[model.name]
    assert_frame_equal(pd.DataFrame(answers(model)), pd.DataFrame(expected), rtol=1e-3, atol=1e-4)


@pytest.fixture
def copied(tmp_path, monkeypatch):
    """Copies a model beside a module that leaves a file when it is imported. Nothing else may appear or change."""
    (home := tmp_path / "above/home").mkdir(parents=True)
    (home / "canary.py").write_text("open('imported', 'w').close()\nrun = None")
    (home / "outside").write_text("kept")
    monkeypatch.chdir(home)
    yield lambda model: shutil.copytree(model, home / "model")
    left = {path.relative_to(home.parent).parts[:2] for path in home.parent.rglob("*")}
    assert left == {("home",), ("home", "canary.py"), ("home", "outside"), ("home", "model")}
    assert (home / "outside").read_text() == "kept"


def places(value, path=()):
    """The path of each value in a description, but of only the first few in a list."""
    inner = value.items() if isinstance(value, dict) else enumerate(value[:7]) if isinstance(value, list) else ()
    for key, each in inner:
        if not (isinstance(key, int) and key and all(type(other) is type(each) for other in value)):
            yield (*path, key)
            yield from places(each, (*path, key))


def changed(description, path, value):
    description = copy.deepcopy(description)
    parent = functools.reduce(operator.getitem, path[:-1], description)
    if value is GONE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return description


def drawing(model):
    return random.Random(f"{model.parts[-3:]} {os.environ.get('JFSL_FUZZ_SEED')}")


def use(folder, model):
    """Whether it answers. It may be refused instead, but nothing else may happen."""
    began = time.process_time()
    try:
        answers(model, folder)
        return True
    except InputError:
        return False
    finally:
        assert time.process_time() - began < 30


@each_form
def test_a_damaged_value_gives_a_model_or_a_message(model, copied):
    """`$JFSL_FUZZ_SEED` draws other damage."""
    folder, description = copied(model), json.loads((model / "model.json").read_bytes())
    rng, outcomes, faults = drawing(model), set(), []
    for path in rng.sample(list(places(description)), 30):
        value = rng.choice(VALUES)
        (folder / "model.json").write_text(json.dumps(changed(description, path, value)))
        try:
            outcomes.add(use(folder, model))
        except Exception as error:
            faults.append(f"{path} = {value!a:.30}: {error!r:.200}")
    assert not faults, "\n".join(faults)
    assert outcomes == {True, False}


@pytest.mark.parametrize("text", [b"", b"[]", b"1", b"{}", b"\xff\xfe\x00", b"[" * 10**6, b"9" * 10**5], ids=len)
def test_what_is_no_description_is_named(copied, text):
    (copied(VECTORS / "fitted") / "model.json").write_bytes(text)
    with pytest.raises(InputError, match=r"model\.json is damaged"):
        jfsl.load("model")
    with pytest.raises(InputError, match="damaged"):
        jfsl.load(VECTORS / "fitted").save("model", overwrite=True)


def test_a_newer_format_is_refused_by_name_whatever_else_it_holds(copied):
    newer = store.FORMAT_VERSION + 1
    (copied(VECTORS / "fitted") / "model.json").write_text(json.dumps({"format_version": newer}))
    with pytest.raises(InputError, match=rf"model\.json has format version {newer}, .* Upgrade jfsl"):
        jfsl.load("model")


def forge(folder, data):
    """Other weights, with a checksum that fits."""
    (folder / "weights.safetensors").write_bytes(data)
    description = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(description | {"weights_sha256": hashlib.sha256(data).hexdigest()}))


@each_form
def test_cut_weights_are_refused_even_with_their_checksum(model, copied):
    folder, data = copied(model), (model / "weights.safetensors").read_bytes()
    for cut in (data[:0], data[:5], data[:40], data[:-1], b"\xff" * 8 + data[8:]):
        forge(folder, cut)
        with pytest.raises(InputError, match=r"weights\.safetensors is .*damaged"):
            jfsl.load(folder)


@each_form
def test_other_arrays_give_a_model_or_a_message(model, copied):
    folder, arrays = copied(model), safetensors.numpy.load_file(model / "weights.safetensors")
    forge(folder, safetensors.numpy.save(arrays | {"../../outside": np.zeros(1)}))
    assert not use(folder, model)
    rng, faults = drawing(model), []
    for name, array in rng.sample(sorted(arrays.items()), min(len(arrays), 8)):
        rest = {key: each for key, each in arrays.items() if key != name}
        others = None, array[None], np.atleast_1d(array)[:1], np.asarray(array != 0), np.full_like(array, 99)
        for other in rng.sample(others, 2):
            forge(folder, safetensors.numpy.save(rest if other is None else rest | {name: other}))
            try:
                use(folder, model)
            except Exception as error:
                faults.append(f"{name} = {other!r:.50}: {error!r:.200}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("revision", ["../../outside", "/outside", ""])
def test_a_revision_is_no_path(copied, revision):
    path = copied(HERE / "format1/words/fitted") / "model.json"
    path.write_text(json.dumps(changed(json.loads(path.read_bytes()), ("preprocessing", "words", 0, 1), revision)))
    with pytest.raises(InputError, match="the revision of"):
        jfsl.load("model")


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
@pytest.mark.parametrize(
    "name", [".jfsl-lock", ".model.json.jfsl-part", "weights.safetensors.jfsl-next", "recipe.json"]
)
def test_adding_writes_through_no_link(copied, name):
    folder = copied(VECTORS / "fitted")
    (folder / name).symlink_to("../outside")
    with contextlib.suppress(OSError):  # A lock that is a link may be refused.
        jfsl.fit(VECTORS / "support.csv", folder, add=True, progress=False)
    assert len(jfsl.load(folder).classes) == 3
