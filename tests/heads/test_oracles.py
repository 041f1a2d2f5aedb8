import itertools

import jax
import numpy as np
import pytest

from jfsl import heads
from jfsl.episodes import Context, query_set, support_set
from tests import oracles
from tests.samples import assert_close, scrambled

UNEVEN, EVEN = np.array([2, 0, 0, 1, 2, 0]), np.array([2, 0, 1, 1, 2, 0])


def draw(shape=(7,), count=6):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, *shape)), rng.normal(size=(4, *shape))


def scores(head, support, labels, queries, variables=None):
    @jax.jit
    def run(support, queries):
        episode = support_set(support, labels, labels.max() + 1), query_set(queries)
        return heads.run(head, variables or {}, *episode, Context(jax.random.key(0))).scores

    return np.asarray(run(support, queries))


def negated_cosine(a, b):
    return -oracles.cosine(a, b)


def chebyshev(a, b):
    return abs(a - b).max()


@pytest.mark.parametrize(
    ("options", "distance", "scale"),
    [
        ({}, oracles.squared, 1),
        ({"scale": 0.25}, oracles.squared, 0.25),
        ({"distance": "cosine"}, negated_cosine, 10),
        ({"distance": chebyshev}, chebyshev, 1),
    ],
)
def test_protonet(options, distance, scale):
    support, queries = draw()
    expected = oracles.protonet(support, UNEVEN, queries, distance, scale)
    assert_close(scores(heads.protonet(**options), support, UNEVEN, queries), expected, 1e-5)


@pytest.mark.parametrize(("name", "distance"), [("euclidean", oracles.squared), ("cosine", negated_cosine)])
def test_nearest(name, distance):
    support, queries = draw()
    expected = oracles.nearest(support, UNEVEN, queries, distance)
    assert_close(scores(heads.nearest(distance=name), support, UNEVEN, queries), expected, 1e-5)


@pytest.mark.parametrize("scale", [1.0, 300.0])  # At 300, distant classes underflow a plain float32 softmax.
def test_matching(scale):
    support, queries = draw()
    expected = oracles.matching(support, UNEVEN, queries, scale)
    assert_close(scores(heads.matching(scale=scale), support, UNEVEN, queries), expected, 1e-5)


@pytest.mark.parametrize("steps", [None, 2])
def test_matching_with_full_context_reads_the_support_in_some_order(steps):
    (support, queries), labels = draw(count=4), np.array([0, 0, 1, 2])
    params = scrambled(jax.eval_shape(lambda: heads.init_full_context(jax.random.key(0), 7)))
    actual = scores(heads.matching(scale=5.0, fce=True, steps=steps), support, labels, queries, {"params": params})

    def expected(order):
        context = oracles.support_context(params, support[order])
        read = [oracles.query_context(params, query, context, steps or 4) for query in queries]
        return oracles.matching(context, labels[order], read, 5)

    orders = [list(order) for order in itertools.permutations(range(4))]
    assert sum(np.allclose(actual, expected(order), atol=1e-4) for order in orders) == 1


@pytest.mark.parametrize(("shape", "padding"), [((7,), None), ((5, 5, 6), 1), ((11, 12, 3), 0)])
def test_relation(shape, padding):
    (support, queries), head = draw(shape), heads.relation(width=6)
    shapes = jax.eval_shape(lambda: head.init(jax.random.key(0), support_set(support, EVEN, 3)))
    variables = scrambled(shapes) | {"constants": {"shots": 2.0}}
    expected = oracles.relation(variables, support, EVEN, queries, padding)
    assert expected.std() > 1e-2
    assert_close(scores(head, support, EVEN, queries, variables), expected)


def test_relation_sums_are_rescaled_to_the_training_shot():
    support, _ = draw()
    trained_on = support_set(support, EVEN, 3)
    shots = jax.jit(heads.relation().init)(jax.random.key(0), trained_on)["constants"]["shots"]
    assert_close(heads.class_sums(support[:3], np.eye(3), shots), 2 * support[:3])


def test_losses():
    logits, targets = draw((3,), 4)[0], np.eye(3)[[0, 2, 1, 1]]
    probabilities = np.array([oracles.softmax(row) for row in logits])
    assert_close(heads.cross_entropy(logits, targets), -np.log(probabilities[targets == 1]).mean())
    assert_close(heads.sigmoid_mse(logits, targets), ((oracles.sigmoid(logits) - targets) ** 2).mean())


@pytest.mark.parametrize("head", [heads.protonet(), heads.nearest()], ids=["protonet", "nearest"])
def test_an_offset_of_a_thousand_does_not_cancel_the_distances(head):
    support, queries = draw((64,))
    shifted = scores(head, support + 1000, UNEVEN, queries + 1000)
    assert_close(shifted, scores(head, support, UNEVEN, queries), 1e-4)


def test_cosines_do_not_depend_on_the_unit():
    a, b = draw()
    assert_close(heads.cosine_similarities(1e-8 * a, 1e8 * b), heads.cosine_similarities(a, b))


@pytest.mark.parametrize(
    "equation",
    [heads.prototypes, heads.squared_distances, heads.cosine_similarities, heads.class_max, heads.cross_entropy],
)
def test_equations_refuse_shapes_that_do_not_fit(equation):
    with pytest.raises(AssertionError, match="Chex"):
        equation(np.ones((2, 3)), np.ones((4, 5)))
