"""What keeps answers quick: no compiling, copying or importing that is not needed."""

import subprocess
import sys

import numpy as np
import pytest

import jfsl
from jfsl import pretrained
from jfsl.arguments import check_typed
from jfsl.lexicon import Lexicon
from jfsl.pretrained._load import _open
from jfsl.pretrained._tokens import lone_lengths
from tests.samples import assert_close

SUPPORT = ["rain and wind", "sun and rain", "a red card", "my new card"], ["sky", "sky", "bank", "bank"]


def test_after_one_query_none_of_any_length_compiles(compilations):
    _open.cache_clear()  # Other tests may have dropped the programs of a model that is still open.
    classifier, texts = jfsl.FewShotClassifier().fit(*SUPPORT), ["rain card " * n for n in (1, 2, 5, 9, 20, 70, 400)]
    classifier.predict(["sun"])
    compilations.clear()
    alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
    assert not compilations
    assert_close(alone, classifier.predict_proba(texts))


@pytest.mark.parametrize("kind", ["mpnet", "prompt", "max"])
def test_a_lone_text_gets_the_vector_that_it_has_in_a_batch(tiny_models, kind):
    model, texts = pretrained.load(tiny_models[kind], precision="float32"), ["", "rain", "sun and rain " * 60]
    assert_close(np.concatenate([model.embed_one(text) for text in texts]), model.embed(texts))
    assert_close(
        model.embed([f"{text} " for text in texts] + [f"rain {i}" for i in range(1500)])[:3], model.embed(texts)
    )


def test_lone_rows_grow_up_to_the_limit():
    assert [lone_lengths(n) for n in (10, 16, 17, 100)] == [[10], [16], [16, 17], [16, 32, 48, 64, 96, 100]]


@pytest.mark.parametrize("encoder", ["tfidf", "minilm+idf"])
def test_the_word_table_is_copied_once_for_many_chunks(monkeypatch, encoder):
    fitted, copies = jfsl.fit(SUPPORT, encoder=encoder), []
    queries = [f"rain w{'abcdefg'[i // 700]}" for i in range(4900)]
    expected = jfsl.predict(fitted, queries[::700]).records()
    monkeypatch.setattr(Lexicon, "_with", lambda *given, real=Lexicon._with: copies.append(1) or real(*given))
    found = jfsl.predict(fitted, queries).records()[::700]
    assert len(copies) == 1
    assert_close(*(np.array([row["probability"] for row in rows]) for rows in (found, expected)))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict a.csv --top-k 0", "top_k is 0"),
        ("explain a.csv --reject 5", "reject is 5.0"),
        ("fit a.csv --out b --encoder minlm", "Did you mean 'minilm'?"),
        ("evaluate a.csv --method protonet,timm", "Did you mean 'tim'?"),
        ("evaluate a.csv --way 5,1", "way is 1"),
        ("train a.csv --out b --schedule cosine", "Unknown schedule"),
    ],
)
def test_a_bad_option_is_refused_without_jax(command, message):
    script = "import sys; sys.modules['jax'] = sys.modules['numpy'] = None; from jfsl.cli.main import main; main()"
    run = subprocess.run([sys.executable, "-c", script, *command.split()], capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.startswith("Error: ") and message in run.stderr


def test_what_only_the_data_can_decide_is_let_through():
    check_typed({"method": "ridge, my/head.py:make", "encoder": "glove.txt+idf", "shot": [0, 5], "way": 2000})
    check_typed({"least_shot": 8, "train_way": 60, "encoder": "owner/model"})


def test_a_large_support_has_its_columns_standardised_where_a_sample_shows_the_gain(monkeypatch, caplog):
    monkeypatch.setattr("jfsl.api.tuning._LARGE", 100)
    monkeypatch.setattr("jfsl.api.tuning._HELD_OUT_IF_LARGE", 60)
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    x = np.column_stack([y + 0.1 * rng.normal(size=400), 1000 * rng.normal(size=(400, 3))])
    classifier = jfsl.FewShotClassifier(method="protonet").fit(x[:200], y[:200])
    assert "standardised" in caplog.text and classifier.score(x[200:], y[200:]) > 0.8
