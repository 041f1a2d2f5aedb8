"""The ports against sentence-transformers, transformers and timm, whose outputs are in references.json."""

import json
import os
import shutil
import subprocess
import sys

import huggingface_hub as hub
import jax
import numpy as np
import pytest
import safetensors.numpy

import jfsl
from jfsl import InputError, pretrained
from jfsl.episodes import Context
from jfsl.pretrained._tokens import pack
from tests import tiny
from tests.pretrained.make_references import PUBLISHED, REFERENCES, TEXTS, kept
from tests.samples import assert_close

EXPECTED = {name: np.array(rows) for name, rows in json.loads(REFERENCES.read_text()).items()}


def examples(name, texts=tiny.TEXTS):
    return tiny.pictures() if tiny.takes_images(name) else texts


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def published(name, precision="float32"):
    if name not in PUBLISHED[:3] and not os.environ.get("JFSL_TEST_ALL_MODELS"):
        pytest.skip(f"{name} is large. JFSL_TEST_ALL_MODELS=1 downloads it.")
    try:
        return pretrained.load(name, precision=precision)
    except InputError as error:
        if "cannot be downloaded" not in str(error) and "HTTP" not in str(error):
            raise
        pytest.skip(str(error).partition(". ")[0])


@pytest.mark.parametrize("name", tiny.MODELS)
def test_a_tiny_model_matches_its_reference_in_bulk_and_as_a_pure_function(name, tiny_models):
    model, tolerance = (
        pretrained.load(tiny_models[name], precision="float32"),
        2e-3 if tiny.takes_images(name) else 2e-5,
    )
    assert_close(kept(name, model.embed(examples(name))), EXPECTED[name], tolerance)
    assert_close(
        kept(name, jax.jit(model.apply)(model.params(), model.inputs(examples(name)))), EXPECTED[name], tolerance
    )


@pytest.mark.downloads
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_matches_its_reference(name):
    exact = published(name).embed(examples(name, TEXTS))
    assert_close(kept(name, exact), EXPECTED[name], 5e-3 if tiny.takes_images(name) else 1e-4)
    assert cosines(published(name, "bfloat16").embed(examples(name, TEXTS)), exact).min() > 0.9995


@pytest.mark.downloads
def test_the_default_encoder_knows_meanings_that_share_no_word():
    published(PUBLISHED[0])
    queries = ["It will pour all afternoon", "I was billed twice", "The striker scored in the last minute"]
    assert jfsl.predict(["weather", "payments", "football"], queries)["label"] == ["weather", "payments", "football"]


@pytest.mark.parametrize("name", ["mpnet", "dinov2", "resnet-basic"])
def test_every_weight_has_a_finite_gradient(name, tiny_models):
    model = pretrained.load(tiny_models[name])
    x = model.inputs(examples(name, [*tiny.TEXTS, "rain " * 100]))

    def loss(variables):
        return model.encoder.apply(variables, x, None, Context(jax.random.key(0)))[0][:, 0].sum()

    grads = jax.tree.leaves(jax.jit(jax.grad(loss))(model.encoder.init(jax.random.key(0), x)))
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in grads)


@pytest.mark.parametrize("name", ["mpnet", "cls-dense", "max"])
def test_a_vector_does_not_depend_on_the_batch(name, tiny_models, monkeypatch):
    monkeypatch.setenv("JFSL_CACHE_MB", "0")
    model, text = pretrained.load(tiny_models[name], precision="float32"), "my card is lost"
    crowd = [f"{text} " * 50, "", "😀 §§", *(f"rain {i}" for i in range(200)), text]
    vectors = model.embed(crowd)
    assert np.isfinite(vectors).all()
    assert_close(vectors[-1], model.embed([text])[0], 1e-5)


@pytest.mark.parametrize("name", ["bert", "prompt"])
def test_a_long_text_is_the_mean_of_its_windows(name, tiny_models):
    model = pretrained.load(tiny_models[name], precision="float32")
    parts = ["rain sun " * 15, "card bank " * 15, "goal team " * 15]
    mean = model.embed(parts).mean(0)
    assert_close(model.embed(["".join(parts)])[0], mean / np.linalg.norm(mean), 1e-5)
    assert_close(model.apply(model.params(), model.inputs(["".join(parts), "a"]))[0], mean / np.linalg.norm(mean), 1e-5)


def test_packing_places_every_window_once_with_little_padding():
    lengths = np.random.default_rng(0).geometric(0.05, 3000).clip(2, 500).tolist()
    batches = list(pack(lengths, 768))
    assert sorted(number for rows, _ in batches for row in rows for number in row) == list(range(3000))
    assert all(sum(lengths[number] for number in row) <= length for rows, length in batches for row in rows)
    assert sum(len(rows) * length for rows, length in batches) < 1.1 * sum(lengths)


def test_texts_of_new_lengths_compile_nothing(tiny_models, compilations):
    model = pretrained.load(tiny_models["bert"])
    model.embed(["rain"])
    compilations.clear()
    for count in range(2, 30, 5):
        model.embed(["rain " * count])
    assert compilations == []


def test_an_e5_model_gets_the_prompt_of_its_model_card(tiny_models, tmp_path):
    model = pretrained.load(shutil.copytree(tiny_models["bert"], tmp_path / "e5-small-v2"), precision="float32")
    assert_close(model.embed(tiny.TEXTS), EXPECTED["prompt"])


def test_weights_in_half_precision_are_read(tiny_models, tmp_path):
    file = shutil.copytree(tiny_models["bert"], tmp_path / "half") / "model.safetensors"
    safetensors.numpy.save_file({k: v.astype("bfloat16") for k, v in safetensors.numpy.load_file(file).items()}, file)
    assert cosines(pretrained.load(file.parent).embed(tiny.TEXTS), EXPECTED["bert"]).min() > 0.999


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "gpt2"}, "architecture 'gpt2'"),
        ("config.json", {"hidden_act": "swish"}, "hidden_act 'swish'"),
        ("config.json", {"position_embedding_type": "alibi"}, "'alibi'"),
        ("config.json", {"num_hidden_layers": 3}, "damaged or incomplete"),
        ("config.json", {"intermediate_size": 8}, "do not fit"),
        ("1_Pooling/config.json", {"pooling_mode_lasttoken": True}, "mean.lasttoken"),
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", b"<html>", "damaged"),
        ("tokenizer.json", b"{}", "tokenizer.json is missing or damaged"),
        ("modules.json", b'[{"type": "own.Code", "path": ""}]', "module 'Code'"),
        ("modules.json", b'[{"type": "x.Pooling", "path": "../other"}]', "not one of its folders"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tiny_models, tmp_path, file, change, message):
    path = shutil.copytree(tiny_models["bert"], tmp_path / "model") / file
    if change is None:
        path.unlink()
    else:
        path.write_bytes(
            change if isinstance(change, bytes) else json.dumps(json.loads(path.read_text()) | change).encode()
        )
    with pytest.raises(InputError, match=message):
        pretrained.load(tmp_path / "model").embed(["rain"])


@pytest.mark.downloads
def test_a_copy_that_was_cached_without_its_pooling_is_completed(tmp_path):
    whole = published(PUBLISHED[0]).snapshot.folder
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(PUBLISHED[0], "modules.json"))
    except Exception as error:
        pytest.skip(f"The Hugging Face hub cannot be reached ({type(error).__name__}).")
    repository = tmp_path / whole.parent.parent.name
    shutil.copytree(whole, repository / "snapshots" / whole.name, ignore=shutil.ignore_patterns("modules.json", "1_*"))
    program = (
        f"import jfsl; print(jfsl.pretrained.load({PUBLISHED[0]!r}, revision={whole.name!r}).module.pooling.normalise)"
    )
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    printed = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True).stdout
    assert printed.strip() == "True"
