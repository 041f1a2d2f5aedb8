"""Prototypical networks."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import InputError, check_choice, check_positive, check_range
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output, Shortened, no_variables

Distance = Callable[[Float[Array, " d"], Float[Array, " d"]], Float[Array, ""]]


class _State(NamedTuple):
    prototypes: Float[Array, "N d"]
    present: Bool[Array, " N"]


def _with_names(means: Float[Array, "N d"], support: Support, weight: float) -> _State:
    """A name is another kind of text than an example, so the names are moved as a whole onto the class means."""
    assert support.side is not None
    names, named = eq.flatten(support.side.features), support.side.mask & support.class_mask
    counts = eq.membership(support).sum(0)
    shift = eq.prototypes(means - names, (named & (counts > 0))[:, None].astype(means.dtype))
    share = jnp.where(named, weight / (counts + weight), 0)[:, None]
    return _State((1 - share) * means + share * (names + shift), named | (counts > 0))


def protonet(*, distance: str | Distance = "euclidean", scale: float | None = None, name_weight: float = 0.0) -> Head:
    """Score a query by its distance to each class's mean.

        scores_k = -scale * distance(z, c_k),   loss = cross-entropy

    Args:
        distance: "euclidean" (squared), "cosine" (the negated similarity), or your own function of one
            query vector and one prototype.
        scale: 1 by default, and 10 for "cosine", whose values are too close together for a softmax.
        name_weight: where classes have names, each counts as so many examples in its prototype.

    Snell, Swersky and Zemel, Prototypical Networks for Few-shot Learning, NeurIPS 2017. The paper does not
    scale the cosine.
    """
    if not callable(distance):
        check_choice("distance", distance, ("euclidean", "cosine"))
    check_positive("scale", scale)
    check_range("name_weight", name_weight, 0)
    factor = scale if scale is not None else 10.0 if distance == "cosine" else 1.0

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        targets = eq.membership(support)
        means = eq.prototypes(eq.flatten(support.features), targets)
        if name_weight and support.side is not None:
            return _with_names(means, support, name_weight)
        return _State(means, eq.classes_present(targets))

    def output(distances: Float[Array, "Q N"], state: _State) -> Output:
        return Output(jnp.where(state.present[None], -factor * distances, eq.MASKED))

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        z = eq.flatten(query.features)
        if callable(distance):
            distances = jax.vmap(jax.vmap(distance, (None, 0)), (0, None))(z, state.prototypes)
            if distances.ndim != 2:
                raise InputError(f"The distance gave shape {distances.shape[2:]}, but must give one number.")
        elif distance == "cosine":
            distances = -eq.cosine_similarities(z, state.prototypes)
        else:
            distances = eq.squared_distances(z, state.prototypes, state.present)
        return output(distances, state)

    def without_lengths(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        return output(eq.distance_terms(eq.flatten(query.features), state.prototypes, state.present)[1], state)

    return Head(
        no_variables, adapt, Shortened(score, without_lengths) if distance == "euclidean" else score, eq.cross_entropy
    )
