import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jfsl import encoders, engine, heads
from jfsl.engine import _devices, _embed, _evaluate
from jfsl.episodes import class_index, classification
from tests import oracles

HEAD, TASK, NO_WEIGHTS = heads.protonet(), classification(3, 2, 4), engine.Weights({}, {})
Y = np.repeat(np.arange(8), 10)
X = (np.random.default_rng(0).normal(size=(8, 5))[Y] + np.random.default_rng(1).normal(size=(80, 5))).astype(np.float32)


def accuracies(episodes, seed=0, x=X):
    return engine.evaluate(HEAD, NO_WEIGHTS, TASK, x, class_index(Y), episodes=episodes, seed=seed).values["accuracy"]


def test_each_episode_equals_the_oracle_on_its_rows():
    keys, _ = engine.episode_keys(7, "test", np.arange(30))
    support, query, targets = jax.device_get(jax.jit(jax.vmap(TASK.sample, (0, None)))(keys, class_index(Y)))
    for i, accuracy in enumerate(accuracies(30, seed=7)):
        labels = support.targets[i].argmax(1)
        scores = oracles.protonet(X[support.features[i]], labels, X[query.features[i]], oracles.squared)
        assert accuracy == pytest.approx((scores.argmax(1) == targets[i].argmax(1)).mean())


def test_an_episode_depends_on_the_seed_and_its_number_alone(monkeypatch):
    first = accuracies(30)
    np.testing.assert_array_equal(accuracies(2500)[:30], first)
    assert not np.array_equal(accuracies(30, seed=1), first)
    monkeypatch.setattr(_evaluate, "_MOST_PER_CHUNK", 7)
    np.testing.assert_array_equal(accuracies(30), first)


def test_new_seeds_and_features_compile_nothing(compilations):
    accuracies(30)
    compilations.clear()
    accuracies(30, seed=2**32 - 1, x=X + 1)
    assert not compilations


def test_a_million_episodes_run_in_chunks_no_larger_than_a_thousand_do():
    chunks = [_evaluate._layout(200, 200, episodes, _evaluate._MOST_PER_CHUNK)[0] for episodes in (1000, 10**6)]
    assert chunks[1] <= 1.1 * chunks[0]


def test_on_an_accelerator_a_chunk_shrinks_until_it_fits_in_memory(monkeypatch):
    def greedy(variables, state, query, context):
        scores = HEAD.score(variables, state, query, context).scores
        return heads.Output(jnp.sort(scores[..., None] + jnp.arange(2000.0)[None, None])[..., 0])  # 288 KB an episode

    expected, chunks = accuracies(200), []
    monkeypatch.setattr(_devices, "on_cpu", lambda: False)
    monkeypatch.setenv("JFSL_DEVICE_MB", "16")
    work = HEAD._replace(score=greedy), NO_WEIGHTS, TASK, X, class_index(Y)
    found = engine.evaluate(*work, episodes=200, seed=0, advance=chunks.append)
    np.testing.assert_array_equal(found.values["accuracy"], expected)
    assert 1 < max(chunks) <= 4 * 2**20 / 288_000 and _evaluate._layout(500, 500, 200, 200) == (200, 200)


def test_scores_that_overflow_give_no_accuracy():
    assert np.isnan(accuracies(30, x=X * 1e30)).all()


def test_embedding_keeps_the_order_across_batches_and_calls(monkeypatch):
    monkeypatch.setattr(_embed, "_VALUES_PER_BATCH", dict.fromkeys(("cpu", "gpu", "tpu"), 10))
    encoder, done = encoders.custom(lambda params, x: {"twice": 2 * x}), []
    features = engine.embed(encoder, engine.Weights({"params": None}, {}), X[:71], done.append)
    np.testing.assert_array_equal(features["twice"], 2 * X[:71])
    assert len(done) > 1 and sum(done) == 71


def test_a_slow_head_reports_progress_after_each_group_and_gives_the_same_answers(monkeypatch):
    expected, done = accuracies(50), []
    monkeypatch.setattr(_evaluate, "_SECONDS_PER_CALL", 0)
    monkeypatch.setattr(_evaluate, "_VALUES_PER_GROUP", 1500)
    found = engine.evaluate(HEAD, NO_WEIGHTS, TASK, X, class_index(Y), episodes=50, seed=0, advance=done.append)
    np.testing.assert_array_equal(found.values["accuracy"], expected)
    assert done == [3] * 16 + [2]


def test_only_metrics_of_ranks_get_scores_without_the_lengths():
    def nearest(scores, targets, mask):
        return {"nearest": scores.max()}

    own = engine.evaluate(HEAD, NO_WEIGHTS, TASK._replace(metrics=nearest), X, class_index(Y), episodes=30, seed=0)
    traced = engine.evaluate(HEAD, NO_WEIGHTS, TASK, X, class_index(Y), episodes=30, seed=0, trace=30)
    np.testing.assert_allclose(own.values["nearest"], traced.trace.scores.max((1, 2)), rtol=1e-5)
    np.testing.assert_array_equal(traced.values["accuracy"], accuracies(30))
    assert (traced.trace.scores < 0).all()


def test_a_changed_score_is_not_bypassed_by_the_shorter_form():
    def farthest(*arguments):
        return heads.Output(-HEAD.score(*arguments).scores)

    found = engine.evaluate(HEAD._replace(score=farthest), NO_WEIGHTS, TASK, X, class_index(Y), episodes=30, seed=0)
    assert found.values["accuracy"].mean() < 0.2 < 0.6 < accuracies(30).mean()


def test_among_many_classes_the_answer_is_the_first_maximum():
    scores = np.random.default_rng(0).integers(0, 4, (200, 30)).astype(np.float32)
    np.testing.assert_array_equal(TASK.answer(scores), scores.argmax(1))
