"""What holds for every head on vectors, in episodes of any sizes and units. Sizes are masks, so each compiles once."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jfsl import heads, registry, testing
from jfsl.episodes import Query, Support
from jfsl.spec import Spec
from tests.samples import assert_close
from tests.seeded import seeded

WAY, EXAMPLES, QUERIES, WIDTH = 3, 6, 6, 6
METHODS = [name for name, m in registry.METHODS.items() if m.task == registry.CLASSES and not m.reads_words]
# Those that measure from the support, and not from the origin.
CENTRED = [
    "protonet",
    "nearest",
    "simpleshot",
    "kernel-ridge",
    "comet",
    "soft-kmeans",
    "tim",
    "laplacianshot",
    "bd-cspn",
]


@st.composite
def episodes(draw, units):
    """Classes of uneven sizes, one of which may be padding."""
    rng, way, unit = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(2, WAY)), draw(units)
    y = np.append(np.arange(way), rng.integers(0, way, EXAMPLES - way))
    centres = rng.normal(size=(way, WIDTH))
    x, queries = (
        np.float32(unit * (centres[classes] + 0.3 * rng.normal(size=(len(classes), WIDTH))))
        for classes in (y, rng.integers(0, way, QUERIES))
    )
    mask, asked = np.arange(EXAMPLES) < draw(st.integers(way, EXAMPLES)), np.arange(QUERIES) < draw(st.integers(1, 6))
    support = Support(x, np.eye(WAY, dtype=np.float32)[y], mask, np.arange(WAY) < way, np.arange(WAY))
    return support, Query(queries, asked)


@pytest.fixture(scope="module", params=METHODS)
def trial(request):
    return testing.HeadTrial(Spec.of(request.param, "identity", {}).learner.head, (WIDTH,))


def real(scores, support, query):
    return scores[query.mask][:, support.class_mask]


@seeded
@given(episode=episodes(st.sampled_from([0, 1e-20, 1e-6, 1, 1e3, 1e6])), junk=st.sampled_from([0, 1e4, -3]))
def test_scores_are_finite_in_any_unit_and_padding_holds_anything(trial, episode, junk):
    scores = trial.scores(*episode)
    assert np.isfinite(scores).all() and (scores[:, ~episode[0].class_mask] == np.float32(heads.MASKED)).all()
    filled = (part._replace(features=np.where(part.mask[:, None], part.features, np.float32(junk))) for part in episode)
    assert_close(real(trial.scores(*filled), *episode), real(scores, *episode))


@settings(seeded, max_examples=seeded.max_examples // 3)
@given(episode=episodes(st.just(1)), seed=st.integers(0, 999))
def test_no_order_matters(trial, episode, seed):
    (support, query), rng = episode, np.random.default_rng(seed)
    rows, classes, queries = map(rng.permutation, (EXAMPLES, WAY, QUERIES))
    x, targets, mask, class_mask, ids = support[:5]
    moved = Support(x[rows], targets[rows][:, classes], mask[rows], class_mask[classes], ids[classes])
    asked = Query(query.features[queries], query.mask[queries])
    expected = trial.scores(support, query)[queries][:, classes]
    assert_close(real(trial.scores(moved, asked), moved, asked), real(expected, moved, asked), 1e-3)


@pytest.mark.parametrize("trial", CENTRED, indirect=True)
@settings(seeded, max_examples=seeded.max_examples // 3)
@given(episode=episodes(st.just(1)), offset=st.sampled_from([-1000, 1000]))
def test_an_offset_of_a_thousand_changes_no_score(trial, episode, offset):
    moved = (part._replace(features=part.features + offset) for part in episode)
    assert_close(real(trial.scores(*moved), *episode), real(trial.scores(*episode), *episode), 1e-2)
