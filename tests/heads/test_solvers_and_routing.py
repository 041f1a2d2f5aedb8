"""R2-D2, LR-D2, MAML, fine-tuning, Induction and DR-Proto, against their oracles and identities."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from jfsl import encoders, heads
from jfsl.episodes import Context, query_set, support_set
from tests import oracles, text_oracles
from tests.heads.test_oracles import UNEVEN, draw, scores
from tests.samples import assert_close, scrambled

ONE_HOT = np.eye(3)[UNEVEN]


def first(head, support, labels=UNEVEN):
    return jax.device_get(head.init(jax.random.key(0), support_set(jnp.asarray(support), labels, labels.max() + 1)))


def untrained(head, support, labels, queries):
    return scores(head, support, labels, queries, first(head, support, labels))


def with_ones(x):
    return np.c_[x, np.ones(len(x))]


@pytest.mark.parametrize("width", [3, 20], ids=["primal", "dual"])
def test_r2d2(width):
    support, queries = draw((width,))
    expected = 2 * queries @ text_oracles.ridge(support, ONE_HOT, 0.5)
    assert_close(untrained(heads.r2d2(ridge=0.5, scale=2), support, UNEVEN, queries), expected)
    expected = 10 * with_ones(queries) @ text_oracles.ridge(with_ones(support), ONE_HOT, 0.1)
    assert_close(untrained(heads.r2d2(bias=True), support, UNEVEN, queries), expected)


def test_the_ridge_solve_survives_large_repeated_rows():
    x = np.repeat(1e4 * draw((20,))[0][:3], 2, 0)
    estimates = x @ heads.ridge_solve(jnp.asarray(x), jnp.repeat(jnp.eye(3), 2, 0), 0.1)
    assert estimates.argmax(1).tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("width", [3, 20])
def test_lrd2_takes_newton_steps_to_the_optimum(width):
    support, queries = draw((width,))
    weights = np.transpose([text_oracles.logistic(support, y, 0.1, 2) for y in ONE_HOT.T])
    assert_close(untrained(heads.lrd2(steps=2), support, UNEVEN, queries), queries @ weights)
    best = LogisticRegression(fit_intercept=False, tol=1e-9).fit(support, ONE_HOT[:, 0]).coef_[0]
    assert_close(untrained(heads.lrd2(ridge=1.0, steps=12), support, UNEVEN, queries)[:, 0], queries @ best, 1e-3)


CROSSES = {
    "gate": lambda u, v: u * np.exp(-abs(u - v) / 0.5),
    "linear": lambda u, v: u * (1 - abs(u - v) / 0.5),
    "product": lambda u, v: u * (1 + abs(u * v) / 0.5),
    "none": lambda u, v: u,
}


@pytest.mark.parametrize("cross", CROSSES)
def test_dr_proto(cross):
    (support, queries), head = draw(), heads.dr_proto(cross=cross, tau=0.5)
    params = scrambled(first(head, support))["params"]
    transform = np.eye(7) + params["change"] / 7, params["shift"] / 7**0.5
    expected = text_oracles.dr_proto(support, UNEVEN, queries, *transform, CROSSES[cross], 3, 10 ** params["log_scale"])
    assert_close(scores(head, support, UNEVEN, queries, {"params": params}), expected)


def test_a_cross_feature_of_your_own():
    support, queries = draw()
    own = untrained(heads.dr_proto(cross=lambda u, v: u * jnp.exp(-abs(u - v))), support, UNEVEN, queries)
    assert_close(own, untrained(heads.dr_proto(cross="gate", tau=1.0), support, UNEVEN, queries))


def test_with_one_shot_routing_has_no_effect():
    support, queries = draw(count=3)
    once, often = (untrained(heads.dr_proto(iterations=n), support, np.arange(3), queries) for n in (1, 5))
    assert_close(often, once)


def test_without_crossing_one_round_is_protonet_on_squashed_features():
    support, queries = draw()
    squashed = [np.array([text_oracles.squash(z) for z in x]) for x in (support, queries)]
    expected = oracles.protonet(squashed[0], UNEVEN, squashed[1], lambda a, b: np.linalg.norm(a - b))
    assert_close(untrained(heads.dr_proto(cross="none", iterations=1, scale=1.0), support, UNEVEN, queries), expected)


def test_couplings_sum_to_one_over_each_class_and_an_outlier_gets_less():
    votes = jnp.array([[0.9, 0], [0.8, 0.1], [-0.7, 0.2], [0, 0.9]])
    _, couplings = heads.route(votes, jax.nn.one_hot(jnp.array([0, 0, 0, 1]), 3))
    assert_close(np.asarray(couplings.sum(0)), np.array([1, 1, 0]))
    assert couplings[2, 0] < 0.5 * couplings[0, 0]


def test_softmax_mse():
    # The probabilities are 3/4 and 1/4, and the second is the target: 2 * (3/4)^2.
    assert heads.softmax_mse(jnp.log(jnp.array([[3.0, 1]])), jnp.array([[0.0, 1]])) == pytest.approx(9 / 8)


def test_induction():
    (support, queries), head = draw(), heads.induction(slices=5)
    params = scrambled(first(head, support))["params"]
    expected = text_oracles.induction(params, support, UNEVEN, queries)
    assert_close(scores(head, support, UNEVEN, queries, {"params": params}), expected)


@pytest.mark.parametrize("head", [heads.induction(slices=2), heads.dr_proto()], ids=["induction", "dr-proto"])
def test_wide_features_get_no_square_matrix(head):
    support, queries = draw((5000,))
    assert sum(leaf.size for leaf in jax.tree.leaves(first(head, support))) < 2e6
    assert np.isfinite(untrained(head, support, UNEVEN, queries)).all()


def test_finetune():
    support, queries = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in draw())
    means = ONE_HOT.T @ support
    start = (means / np.linalg.norm(means, axis=1, keepdims=True)).T
    expected = 10 * queries @ text_oracles.softmax_steps(10 * support, ONE_HOT, start, 0.01, 20, 0.9)
    assert_close(scores(heads.finetune(steps=20), 3 * support, UNEVEN, queries), expected)


def test_maml_on_fixed_features():
    (support, queries), head = draw(), heads.maml(hidden=0, test_steps=4)
    variables = first(head, support) | {"params": {"head": {"out": np.arange(7.0) / 7}}}
    x, z = (with_ones((each - support.mean(0)) / support.var(0).mean() ** 0.5) for each in (support, queries))
    start = np.tile(np.r_[np.arange(7) / 7, 0][:, None], 3)
    assert_close(
        scores(head, support, UNEVEN, queries, variables), z @ text_oracles.softmax_steps(x, ONE_HOT, start, 0.1, 4)
    )


def test_only_second_order_maml_has_the_true_gradient():
    support, queries = map(jnp.asarray, draw())
    episode = support_set(support, UNEVEN, 3), query_set(queries), Context(jax.random.key(0), train=True)
    encoder = encoders.custom(lambda matrix, x: jnp.tanh(x @ matrix), np.random.default_rng(0).normal(size=(7, 5)) / 2)
    slopes = []
    for first_order in (False, True):
        head = heads.maml(encoder, rate=0.5, first_order=first_order)
        variables = first(head, support)

        def loss(size, head=head, variables=variables):
            moved = jax.tree.map(lambda leaf: size * leaf, variables)
            return head.loss(heads.run(head, moved, *episode).scores, jnp.eye(3)[jnp.array([0, 1, 2, 0])], None)

        slopes.append(float(jax.grad(loss)(1.0)))
    assert slopes[0] == pytest.approx(float(loss(1.01) - loss(0.99)) / 0.02, rel=0.02)
    assert slopes[1] != pytest.approx(slopes[0], rel=0.05)


def test_maml_normalises_a_query_by_the_supports_moments():
    support, encoder = draw()[0], encoders.mlp(width=4, hidden=5, layers=1)
    head = heads.maml(encoder, rate=1e-9)
    variables, examples = first(head, support), support_set(jnp.asarray(support), UNEVEN, 3)
    state = head.adapt(variables, examples, Context(jax.random.key(0)))
    standardised = (support - support.mean(0)) / support.std(0)
    hidden = standardised @ variables["params"]["encoder"]["hidden0"]["kernel"]
    assert_close(jax.device_get(state.batch_stats["encoder"]["norm0"]), {"mean": hidden.mean(0), "var": hidden.var(0)})


def test_routing_among_many_classes():
    labels, votes = np.arange(90) % 30, draw(count=90)[0] / 3
    vectors, _ = heads.route(jnp.asarray(votes), jax.nn.one_hot(labels, 31))
    assert_close(np.asarray(vectors[:30]), np.array([text_oracles.route(votes[labels == k], 3) for k in range(30)]))
