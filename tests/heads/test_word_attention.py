"""The word encoders, signatures and DRP-SLDA, against their oracles."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jfsl import InputError, encoders, heads
from jfsl.episodes import Context, Words, query_set, support_set
from tests import oracles, text_oracles
from tests.samples import assert_close, scrambled

RNG = np.random.default_rng(0)
VECTORS = np.r_[np.zeros((1, 6)), RNG.normal(size=(29, 6))].astype(np.float16).astype(float)
LABELS, POOL_LABELS = np.array([0, 1, 2, 0, 1, 2]), np.repeat(np.arange(5), 4)


def texts(count, below):
    return [RNG.integers(1, below, RNG.integers(3, 9)).tolist() for _ in range(count)]


SUPPORT, QUERIES, POOL = texts(6, 24), texts(4, 30), texts(20, 20)


def words(texts, length=9, entities=None):
    ids = np.array([text + [0] * (length - len(text)) for text in texts], np.int32)
    return Words(ids, entities and np.tile(np.int32(entities), (len(ids), 1)), 6)


SHARED = {"vectors": VECTORS.astype(np.float16), "known": VECTORS.any(1), "idf": RNG.uniform(size=30).astype("f")}
SHARED = jax.device_put(SHARED | heads.count_words(words(POOL), POOL_LABELS))


def run(head, train=False, length=9):
    support = support_set(words(SUPPORT, length), LABELS, 3)._replace(class_ids=jnp.array([4, 0, 2]))
    variables = jax.device_get(head.init(jax.random.key(0), support))
    variables["params"]["attention"] = scrambled(variables["params"]["attention"])
    episode = support, query_set(words(QUERIES, length)), Context(jax.random.key(0), SHARED, train)
    return jax.jit(heads.run, static_argnums=0)(head, variables, *episode), variables["params"]["attention"]


def attended(params, statistics, normalise=False):
    sets = [
        np.array([text_oracles.attend(params, t, VECTORS, statistics) for t in each]) for each in (SUPPORT, QUERIES)
    ]
    return [z / np.linalg.norm(z, axis=1, keepdims=True) if normalise else z for z in sets]


@pytest.mark.parametrize("train", [False, True])
def test_signatures_whose_source_pool_lacks_the_classes_of_a_training_episode(train):
    output, params = run(heads.signatures(epsilon=0.05, dropout=0.0, normalise=train), train)
    pool = [text for text, k in zip(POOL, POOL_LABELS, strict=True) if not train or k in (1, 3)]
    statistics = text_oracles.rarity(pool, 0.05), text_oracles.ridge_statistic(SUPPORT, LABELS, VECTORS)
    support, queries = attended(params, statistics, train)
    assert_close(np.asarray(output.scores), 10 * queries @ text_oracles.ridge(support, np.eye(3)[LABELS], 0.1))


@pytest.mark.parametrize("ablation", [None, "nr", "ns", "nd", "ndr", "NDS"])
def test_drp_slda_and_its_ablations(ablation):
    settings = {"epsilon": 0.05, "beta": 0.1, "cross": "gate", "tau": 1.0, "normalise": False}
    output, params = run(heads.drp_slda(ablation=ablation, **settings))
    dropped = (ablation or "").lower()
    statistics = {"r": text_oracles.rarity(POOL, 0.05), "s": text_oracles.topic_statistic(SUPPORT, LABELS)}
    support, queries = attended(params, [each for letter, each in statistics.items() if letter not in dropped])

    def cross(u, v):
        return u if "d" in dropped else u * np.exp(-abs(u - v))

    assert_close(np.asarray(output.scores), text_oracles.dr_proto(support, LABELS, queries, np.eye(6), 0, cross, 3, 10))


@pytest.mark.parametrize("head", [heads.signatures(), heads.drp_slda(), heads.drp_slda(sampler="gibbs", sweeps=4)])
def test_longer_padding_changes_nothing_and_attention_sums_to_one(head):
    short, long = run(head)[0], run(head, length=40)[0]
    assert_close(np.asarray(long.scores), np.asarray(short.scores))
    assert_close(np.asarray(long.evidence["words"].sum(1)), np.ones(4))
    assert not long.evidence["words"][:, 9:].any()


def test_attention_needs_some_statistic():
    with pytest.raises(InputError, match="nothing to go by"):
        heads.signatures(pool=False, specificity=False)


def encoded(encoder, entities=None):
    given = words([*QUERIES, []], entities=entities)
    params = scrambled(encoder.init(jax.random.key(0), given))
    z, _ = jax.jit(encoder.apply)(params, given, jnp.ones(5, bool), Context(jax.random.key(0), SHARED))
    assert np.isfinite(z).all()
    return np.asarray(z[:4]), params.get("params")


def inputs(text, params, entities):
    extra = [text_oracles.positions(params["positions"], len(text), entities)] if entities else []
    return np.hstack([VECTORS[text], *extra])


@pytest.mark.parametrize("weighted", [False, True])
def test_mean_and_idf(weighted):
    weights = np.asarray(SHARED["idf"]) if weighted else np.ones(30)
    sums = np.array([weights[text] @ VECTORS[text] for text in QUERIES])
    assert_close(
        encoded(encoders.idf() if weighted else encoders.mean())[0], sums / np.linalg.norm(sums, axis=1)[:, None]
    )


@pytest.mark.parametrize("entities", [None, (2, 3, 0, 2)])
def test_cnn(entities):
    z, params = encoded(encoders.cnn(filters=3), entities)

    def largest(x, kernel):
        padded = np.pad(x, ((0, len(kernel)), (0, 0)))
        return np.max([np.einsum("sd,sfd->f", padded[i : i + len(kernel)], kernel) for i in range(len(x))], 0)

    maxima = [[largest(inputs(text, params, entities), params[f"kernel{n}"]) for n in (3, 4, 5)] for text in QUERIES]
    assert_close(z, np.maximum(np.reshape(maxima, (4, 9)) + params["bias"], 0))


@pytest.mark.parametrize("entities", [None, (2, 3, 0, 2)])
def test_bilstm(entities):
    z, params = encoded(encoders.bilstm(hidden=4, attention=3), entities)
    for text, actual in zip(QUERIES, z, strict=True):
        states = text_oracles.bilstm(params["lstm"], inputs(text, params, entities)).reshape(len(text), 8)
        assert_close(
            actual, oracles.softmax(np.tanh(states @ params["kernel"] + params["bias"]) @ params["out"]) @ states
        )
