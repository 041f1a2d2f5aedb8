"""Several labels for each example. A score is a label's log-odds, and the answer is the labels that score above 0."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_choice
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output, no_variables, run

_EXACT, _FOLDS = 32, 10  # Up to so many examples are held out one at a time, and more in so many folds.
# Before the support is heard, a label's examples are taken to lie two deviations above the others. These are the slope
# and the offset of the log-odds then, and the precision of that belief.
_PRIOR, _FIRMNESS = (2.0, -2.0), 16.0
_POOLED = 10  # The variance of all labels' margins counts as so many of one label's negatives.
_NEWTON_STEPS = 12


class _State(NamedTuple):
    inner: Any
    line: Float[Array, "2 N"]  # each label's slope and offset, from margins to log-odds
    sides: Bool[Array, "2 N"]  # which labels some example has, and which some lacks
    held_out: Float[Array, "S N"]


def held_out_scores(head: Head, variables: Variables, support: Support, context: Context) -> Float[Array, "S N"]:
    """What each example gets from a support without it, or in a large one, without its tenth of the rows."""
    size = len(support.mask)
    each = 1 if size <= _EXACT else -(-size // _FOLDS)

    def fold(first: Array) -> Array:
        rows = jnp.minimum(first + jnp.arange(each), size - 1)
        query = Query(jax.tree.map(lambda leaf: jnp.asarray(leaf)[rows], support.features), jnp.ones(each, bool))
        others = support._replace(mask=jnp.asarray(support.mask).at[rows].set(False))
        return run(head, variables, others, query, context).scores

    scores = jax.lax.map(fold, jnp.arange(0, size, each))
    return scores.reshape(-1, scores.shape[2])[:size]


def _sides(support: Support) -> Float[Array, "2 S N"]:
    return jnp.stack([eq.membership(support), eq.membership(support._replace(targets=1 - support.targets))])


def _decided(scores: Float[Array, "Q N"], sides: Bool[Array, "2 N"]) -> Float[Array, "Q N"]:
    """A label that no example has is never given, and one that none lacks always is."""
    return jnp.where(sides[:1], jnp.where(sides[1:], scores, -eq.MASKED), eq.MASKED)


def paired(head: Head) -> Head:
    """A classifier on two classes for each label, the examples with it and those without. A score is their margin."""

    def adapt(variables: Variables, support: Support, context: Context) -> Any:
        twice = {name: jnp.tile(getattr(support, name), 2) for name in ("class_mask", "class_ids")}
        return head.adapt(variables, support._replace(targets=jnp.hstack(_sides(support)), side=None, **twice), context)

    def score(variables: Variables, state: Any, query: Query, context: Context) -> Output:
        return Output(jnp.subtract(*jnp.split(head.score(variables, state, query, context).scores, 2, 1)))

    return head._replace(adapt=adapt, score=score, loss=eq.binary_cross_entropy, held_out=None)


def _negatives(head: Head, variables: Variables, state: Any, rows: Support, context: Context) -> Float[Array, "1 N"]:
    """The mean margin of the rows that lack each label."""
    margins, lacks = head.score(variables, state, Query(rows.features, rows.mask), context).scores, _sides(rows)[1]
    sums = jnp.where((lacks > 0) & (abs(margins) < -eq.MASKED / 2), margins, 0).sum(0, keepdims=True)
    return sums / jnp.maximum(lacks.sum(0, keepdims=True), 1)


def _centred(head: Head) -> Head:
    """Margins from those of the support's own negative examples, of which a few will do.

    Otherwise a label's margins would all fall when one of its few examples is held out.
    """

    def adapt(variables: Variables, support: Support, context: Context) -> tuple[Any, Float[Array, "1 N"]]:
        state, few = head.adapt(variables, support, context), slice(None, None, -(-len(support.mask) // _EXACT))
        features, targets, mask = jax.tree.map(lambda leaf: leaf[few], support[:3])
        rows = support._replace(features=features, targets=targets, mask=mask)
        return state, _negatives(head, variables, state, rows, context)

    def score(variables: Variables, state: tuple[Any, Array], query: Query, context: Context) -> Output:
        return Output(head.score(variables, state[0], query, context).scores - state[1])

    own = head.held_out
    return head._replace(adapt=adapt, score=score, held_out=own and (lambda state: own(state[0]) - state[1]))


def _line(
    margins: Float[Array, "S N"], sides: Float[Array, "2 S N"]
) -> tuple[Float[Array, "2 N"], Float[Array, "1 N"]]:
    """Logistic regression of the labels on held-out margins: one slope, and offsets that are drawn together.

    Margins are standardised by each label's negatives, whose mean is given too. A lone positive cannot be held out,
    so its label takes no part, and has the others' line or else the prior's.
    """
    sound = (abs(margins) < -eq.MASKED / 2) & sides.any(0) & (sides.sum(1, keepdims=True) > sides).all(0)
    margins, (has, lacks) = jnp.where(sound, margins, 0), sides * sound[None]
    centres = (lacks * margins).sum(0, keepdims=True) / jnp.maximum(lacks.sum(0, keepdims=True), 1)
    squares, spare = (lacks * jnp.square(margins - centres)).sum(0)[None], jnp.maximum(lacks.sum(0)[None] - 1, 0)
    pooled = (squares.sum() + 1e-2 * jnp.square(margins).sum() / jnp.maximum(sound.sum(), 1)) / jnp.maximum(
        spare.sum(), 1
    )
    variance = (squares + _POOLED * pooled) / (spare + _POOLED)
    spread = jnp.where(variance > 0, jnp.sqrt(variance + 1e-30), 1)
    u, counted = jnp.clip((margins - centres) / spread, -20, 20), (has + lacks) * has.any(0, keepdims=True)
    odds = jnp.subtract(*jnp.log(sides.sum(1) + 0.5))

    def step(_: int, w: tuple[Array, Array]) -> tuple[Array, Array]:
        """Newton's method, with each label's own offset eliminated."""
        shared, own = w
        p = jax.nn.sigmoid(shared[0] * u + shared[1] + (own + odds)[None])
        errors, weights, columns = counted * (p - has), counted * (p * (1 - p) + 1e-3), jnp.stack([u, jnp.ones_like(u)])
        slopes, curves = errors.sum(0) + _FIRMNESS * own, weights.sum(0) + _FIRMNESS
        links = (columns * weights[None]).sum(1)
        hessian = (
            jnp.einsum("asn,bsn->ab", columns * weights[None], columns)
            + _FIRMNESS * jnp.eye(2)
            - links / curves[None] @ links.T
        )
        gradient = (
            (columns * errors[None]).sum((1, 2)) + _FIRMNESS * (shared - jnp.array(_PRIOR)) - links @ (slopes / curves)
        )
        change = jnp.linalg.solve(hessian, gradient)
        changes = (slopes - change @ links) / curves
        size = 1 / jnp.maximum(1, jnp.maximum(abs(change).max(), abs(changes).max()))
        return shared - size * change, own - size * changes

    (slope, offset), own = jax.lax.fori_loop(0, _NEWTON_STEPS, step, (jnp.array(_PRIOR), jnp.zeros(u.shape[1])))
    slope = jnp.maximum(slope, 0.05) / spread[0]
    return jnp.stack([slope, offset + own + odds - slope * centres[0]]), centres


def thresholded(head: Head) -> Head:
    """Turn a head's margin for each label into log-odds, with a threshold from the support's held-out margins."""
    centred = _centred(head)

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        sides = _sides(support)
        if context.train:
            line = jnp.eye(2, 1).repeat(sides.shape[2], 1)
            return _State(head.adapt(variables, support, context), line, sides.any(1), sides[0])
        inner, origin = state = centred.adapt(variables, support, context)
        margins = centred.held_out(state) if centred.held_out else held_out_scores(centred, variables, support, context)
        line, centres = _line(margins, sides)
        held_out = jnp.where(abs(margins) < -eq.MASKED / 2, line[:1] * margins + line[1:], margins)
        # New negatives lie between the held-out ones and the support's own: halfway, if a label has one example.
        share = 0.5 / jnp.maximum(sides[0].sum(0, keepdims=True), 1)
        shift = origin + share * (_negatives(head, variables, inner, support, context) - origin - centres)
        line = line.at[1:].add(-line[:1] * shift)
        return _State(inner, line, sides.any(1), _decided(held_out, sides.any(1)))

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        margins = jnp.where(state.sides.all(0)[None], head.score(variables, state.inner, query, context).scores, 0)
        return Output(_decided(state.line[:1] * margins + state.line[1:], state.sides))

    return head._replace(adapt=adapt, score=score, held_out=lambda state: state.held_out)


def label_nearest(*, distance: str = "euclidean") -> Head:
    """The plain baseline: the distance to the nearest example without a label, less that to the nearest with it."""
    check_choice("distance", distance, ("euclidean", "cosine"))

    def vectors(x: Support | Query) -> Float[Array, "m d"]:
        z = jnp.where(x.mask[:, None], eq.flatten(x.features), 0)
        return eq.unit(z) if distance == "cosine" else z

    def adapt(variables: Variables, support: Support, context: Context) -> tuple[Array, Array]:
        return vectors(support), _sides(support) > 0

    def score(variables: Variables, state: tuple[Array, Array], query: Query, context: Context) -> Output:
        distances = eq.squared_distances(vectors(query), state[0], state[1].any((0, 2)))[:, None]
        has, lacks = (jnp.where(side.T[None], distances, -eq.MASKED).min(2) for side in state[1])
        return Output(_decided(lacks - has, state[1].any(1)))

    return Head(no_variables, adapt, score, eq.binary_cross_entropy)
