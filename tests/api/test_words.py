"""The methods and encoders that read words, from texts to saved models and answers."""

import shutil

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import precision_recall_fscore_support

import jfsl
from jfsl import InputError, Source, engine
from jfsl.episodes import classification
from tests.samples import assert_close, assert_identical, tickets

SMALL = {"way": 3, "shot": 2, "query": 3, "episodes": 40, "val_episodes": 8, "test_episodes": 24, "progress": False}
SPLITS = {"train": [*"abcdef"], "val": [*"ghi"], "test": [*"jkl"]}
FILLERS = ["the", "my", "is", "a", "of", "to"]


def corpus(names="abcdefghijkl", size=8, seed=0):
    """Each text has two of its class's three words, among eight that all classes share."""
    rng, texts = np.random.default_rng(seed), []
    for name in names:
        for _ in range(size):
            own = [f"{name}{name}{i}" for i in rng.choice(3, 2, replace=False)]
            texts.append(" ".join(rng.permutation([*own, *rng.choice(FILLERS, 8)])))
    return texts, [name for name in names for _ in range(size)]


def write_vectors(path):
    rng, words = np.random.default_rng(0), [*FILLERS, *(f"{c}{c}{i}" for c in "abcdefghijklxyz" for i in range(3))]
    path.write_text("".join(f"{word} {' '.join(map(str, rng.normal(size=24)))}\n" for word in words))
    return str(path)


@pytest.fixture
def vector_file(tmp_path):
    return write_vectors(tmp_path / "vectors.txt")


@pytest.fixture(scope="module")
def drp(tmp_path_factory):
    """A run whose file of vectors is gone."""
    folder = tmp_path_factory.mktemp("drp")
    file = write_vectors(folder / "vectors.txt")
    run = jfsl.train(corpus(), folder / "model", method="drp-slda", encoder=file, splits=SPLITS, **SMALL)
    (folder / "vectors.txt").unlink()
    return run


def test_drp_slda_learns_what_the_plain_mean_cannot(drp, vector_file):
    plain = jfsl.evaluate(corpus(), encoder=f"{vector_file}+mean", splits=SPLITS, way=3, shot=2, query=3, episodes=24)
    assert drp.evaluation.results[0].accuracy > 0.9 > 0.8 > plain.results[0].accuracy


def test_word_statistics_come_from_the_training_classes_alone(drp):
    pipeline = jfsl.fit(corpus("xy"), model=drp.model.folder).pipeline
    ids, shared = pipeline.lexicon.ids, pipeline.weights.shared
    counts = np.pad(shared["counts"], (0, len(ids)))
    assert counts.sum() == 6 * 8 * 10 and counts[ids["aa0"]] > 0 == counts[ids["gg0"]] == counts[ids["jj0"]]
    assert shared["idf"][ids["gg0"]] == shared["idf"][ids["xx0"]] == pytest.approx(np.log(49))


def test_a_saved_model_classifies_new_classes_without_its_file_of_vectors(drp, tmp_path):
    (texts, labels), support = corpus("xyz", seed=1), corpus("xyz", 3)
    fitted = jfsl.fit(support, tmp_path / "fitted", model=drp.model.folder)
    together, reloaded = jfsl.predict(fitted, texts), jfsl.predict(tmp_path / "fitted", texts)
    assert together.records() == reloaded.records()
    assert np.mean([row["label"] == label for row, label in zip(together.records(), labels, strict=True)]) > 0.9
    beside = jfsl.predict(fitted, [texts[0], "novel words " * 400, "", "?!"]).records()
    assert beside[0]["probability"] == pytest.approx(together.records()[0]["probability"], abs=1e-5)
    assert all(0.3 < row["probability"] < 0.7 for row in beside[1::2]) and beside[2]["label"] is None


def test_texts_without_a_known_word_are_named(drp, caplog):
    jfsl.predict(corpus("xy", 3), ["xx0", "unheard of", "nothing known", "a " * 500_000], model=drp.model)
    assert "knows no word of 'row 2', so" in caplog.text


def test_explain_gives_words_topics_and_routing(drp):
    explanation = jfsl.explain(corpus("xyz", 3), ["the yy1 of my yy2 is a"], model=drp.model, count=2)[0]
    by_kind = {kind: [e for e in explanation.evidence if e.kind == kind] for kind in ("word", "topic", "routing")}
    assert explanation.label == "y" and {e.name for e in by_kind["word"]} == {"yy1", "yy2"}
    assert by_kind["topic"][0].label == "y" and by_kind["topic"][0].name.startswith("yy")
    assert len(by_kind["routing"]) == 3 and sum(e.weight for e in by_kind["routing"]) == pytest.approx(1)
    assert "routing" in str(explanation) and "topic" in str(explanation)


def test_a_classifier_of_words_takes_more_classes_and_suggests(drp):
    classifier = jfsl.FewShotClassifier(model=drp.model).fit(*corpus("xy", 3))
    classifier.partial_fit([f"zz0 zz1 zz2 {'the ' * 20}new", "zz1 zz2"], ["z", "z"])
    assert classifier.predict(["the zz1 is zz0", "xx0 of xx1"]).tolist() == ["z", "x"]
    assert len(jfsl.suggest(corpus("xyz", seed=2)[0], model=classifier, count=3)) == 3


@pytest.mark.parametrize(
    ("method", "encoder", "options"),
    [
        ("signatures", None, {}),
        ("drp-slda", "minilm", {"sampler": "gibbs", "sweeps": 3}),
        ("induction", "bilstm", {"slices": 8, "encoder.hidden": 8}),
        ("maml", "cnn", {"encoder.filters": 8}),
        ("maml", "idf", {"first_order": True}),
        ("finetune", "cnn", {"tune_encoder": True, "steps": 5}),
        ("dr-proto", "tfidf", {}),
        ("lrd2", "mean+linear", {}),
    ],
)
def test_each_method_trains_saves_and_predicts_with_words_that_it_never_saw(tmp_path, method, encoder, options):
    texts, labels = corpus()
    tagged = [f"<e1>{text[:3]}</e1>{text[3:]} <e2>the</e2>" for text in texts] if encoder in (None, "cnn") else texts
    sizes = SMALL | {"episodes": 4, "test_episodes": 4}
    run = jfsl.train((tagged, labels), tmp_path / "model", method=method, encoder=encoder, options=options, **sizes)
    assert_identical(jfsl.load(tmp_path / "model").weights, run.model.weights)
    support, queries = tickets(3), ["invoice refund", "the referee is unheard of"]
    jfsl.fit(support, tmp_path / "fitted", model=tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    rows = jfsl.predict(tmp_path / "fitted", queries, top_k=3).records()
    assert rows == jfsl.predict(support, queries, model=run, top_k=3).records()
    assert rows[0]["probability"] != rows[0]["probability_3"]
    alone = jfsl.predict(tmp_path / "fitted", queries[1:]).records()[0]
    assert alone["probability"] == pytest.approx(rows[1]["probability"], abs=1e-3)


def test_a_new_word_gets_the_vector_that_it_would_have_had():
    lexicon = jfsl.fit(tickets(), encoder="idf").pipeline.lexicon
    late, other = lexicon.knowing(["zebra"]), lexicon.knowing(["apple zebra"])
    vectors = [each.arrays["vectors"][each.ids["zebra"]].astype(float) for each in (late, other)]
    assert "zebra" not in lexicon.ids and np.linalg.norm(vectors[0]) == pytest.approx(5, abs=0.01)
    assert_close(*vectors, 0.02)


def test_an_interrupted_run_on_words_ends_as_an_unbroken_one(drp, tmp_path, vector_file, monkeypatch):
    train = engine.train

    def interrupted(*arguments):
        yield next(train(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(engine, "train", interrupted)
        jfsl.train(corpus(), tmp_path / "model", method="drp-slda", encoder=vector_file, splits=SPLITS, **SMALL)
    assert_identical(
        jfsl.train(corpus(), tmp_path / "model", resume=True, test_episodes=0).model.weights, drp.model.weights
    )


@pytest.mark.parametrize("encoder", ["bow", "tfidf"])
def test_a_bag_of_words_has_the_products_of_scikit_learns(encoder):
    texts, _ = corpus("abc")
    tfidf = encoder == "tfidf"
    theirs = TfidfVectorizer(token_pattern=r"\w+", use_idf=tfidf, sublinear_tf=tfidf).fit(texts)
    if tfidf:
        theirs.idf_ = theirs.idf_ - 1
    ours, theirs = jfsl.embed(texts, encoder=encoder).x, theirs.transform(texts).toarray()
    assert_close(ours @ ours.T, theirs @ theirs.T)


def test_the_dictionary_and_the_length_are_saved(tmp_path):
    (file := tmp_path / "words.txt").write_text("流浪地球\n", "utf-8")
    support = Source((["流浪地球", "地球 流浪"], ["film", "other"]), dictionary=file, max_words=2)
    jfsl.fit(support, tmp_path / "fitted", encoder="bow", method="nearest")
    with pytest.raises(InputError, match="as it first did"):
        jfsl.predict(tmp_path / "fitted", Source(["地球"], max_words=3))
    file.unlink()
    rows = jfsl.predict(tmp_path / "fitted", ["看流浪地球", "地球 和 流浪地球 流浪地球"]).records()
    assert [row["label"] for row in rows] == ["film", "other"]


def test_a_pretrained_encoder_tells_the_two_entities_apart():
    texts = ["<e1>card</e1> is my <e2>bank</e2>", "<e2>card</e2> is my <e1>bank</e1>", "card is my bank"]
    texts.append("rain " * 300 + texts[0] + " sun" * 300)
    z = jfsl.embed(texts, precision="float32").x.reshape(4, 4, 16)
    assert_close(np.linalg.norm(z, axis=2), np.full((4, 4), 0.5))
    assert z[0, 1] @ z[1, 2] > z[0, 1] @ z[1, 1] and np.ptp(z[2], axis=0).max() == 0 < np.ptp(z[3], axis=0).max()


def test_episodes_have_class_names_only_on_request():
    data, sizes = tickets(), {"way": 3, "shot": 1, "query": 3, "episodes": 50, "encoder": "tfidf"}
    told = {
        "billing": "invoice refund payment charged receipt",
        "weather": "raining sunshine forecast thunder snowfall",
    }
    told["sport"] = "football goalkeeper referee stadium league"
    plain, named = (jfsl.evaluate(data, method="simpleshot,protonet", descriptions=d, **sizes) for d in (None, told))
    assert (
        named.results[0].accuracy > plain.results[0].accuracy and named.results[1].accuracy == plain.results[1].accuracy
    )
    assert "with class names" in str(named) and not plain.to_dict()["names"]
    with pytest.raises(InputError, match="None of these methods reads class names"):
        jfsl.evaluate(data, names=True, **sizes)


def test_precision_recall_and_f1_are_scikit_learns():
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(30, 4)) - [[0, 0, 0, 9]], np.arange(30) % 4
    metrics = classification(4, 1, 1).metrics(scores, np.eye(4)[y], np.arange(30) < 25)
    expected = precision_recall_fscore_support(y[:25], scores[:25].argmax(1), average="macro", zero_division=0)[:3]
    assert [metrics[name] for name in ("precision", "recall", "f1")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jfsl.evaluate(corpus(), method="signatures", query=3), "needs training"),
        (lambda: jfsl.predict(corpus(), ["a"], method="maml"), "needs training"),
        (lambda: jfsl.evaluate(corpus(), encoder="cnn", query=3), "cnn needs training"),
        (lambda: jfsl.train(corpus(), method="drp-slda", encoder="cnn"), "weighs a text's words itself"),
        (lambda: jfsl.train(corpus(), method="drp-slda", encoder="tfidf"), "do not fit here"),
        (lambda: jfsl.train((np.eye(9), range(9)), method="signatures"), "holds numbers, but this method"),
        (lambda: jfsl.train(corpus(), method="drp-slda", options={"ablation": "nx"}), "Unknown ablation"),
        (lambda: jfsl.train(corpus(), encoder="cnn", augment="noise", **SMALL), "not for words"),
        (lambda: jfsl.embed(["a"], encoder="minilm+bow"), "do not fit here"),
        (lambda: jfsl.embed(["a"], encoder="absent.vec+idf"), "no file of word vectors at absent.vec"),
        (lambda: jfsl.embed(Source(["a"], max_words=3)), "its own tokeniser"),
        (lambda: jfsl.embed(["?", "!"], encoder="bow"), "has no words"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("change", [{"method": "r2d2"}, {"method": "protonet", "encoder": "mlp"}])
def test_no_other_method_takes_word_ids_for_numbers(drp, change):
    with pytest.raises(InputError, match="The earlier run read single words"):
        jfsl.train(corpus(), init=drp.model, **change, **SMALL)


def test_a_trained_model_can_switch_to_the_sampler_but_not_to_an_ablation(drp):
    sampled = jfsl.evaluate(corpus(), model=drp, options={"sampler": "gibbs", "sweeps": 10}, episodes=24).results[0]
    assert sampled.accuracy == pytest.approx(drp.evaluation.results[0].accuracy, abs=0.05)
    with pytest.raises(InputError, match="Only 'sampler'"):
        jfsl.evaluate(corpus(), model=drp, options={"ablation": "nd"})


@pytest.mark.parametrize("encoder", ["bow", "mean"])
def test_an_embedded_text_does_not_depend_on_its_file(encoder):
    alone, beside = (
        jfsl.embed(["red card", *more], encoder=encoder, precision="float32").x for more in ([], ["a bank card"] * 3)
    )
    assert_close(alone[0], beside[0], 1e-3)


def test_one_step_prediction_takes_the_options_about_words(vector_file):
    support, queries = Source(corpus("xy"), max_words=50), Source(["yy0 yy1"], max_words=50)
    assert jfsl.predict(support, queries, encoder=vector_file).records()[0]["label"] == "y"


def test_a_bag_knows_the_words_of_added_examples_and_a_missing_tag_is_named(caplog):
    classifier = jfsl.FewShotClassifier(encoder="bow").fit(*corpus("xy")).partial_fit(["zebra lion"], ["zoo"])
    assert classifier.predict(["zebra"]).tolist() == ["zoo"] and "knows no word" not in caplog.text
    jfsl.predict((["<e1>a</e1> <e2>b</e2>", "<e2>a</e2> <e1>b</e1>"], ["p", "q"]), ["<e1>a b"])
    assert "missing from 'row 0'" in caplog.text


def test_finetune_needs_an_encoder_to_train():
    with pytest.raises(InputError, match="nothing to train"):
        jfsl.train(corpus(), method="finetune", encoder="bow+identity", **SMALL)
