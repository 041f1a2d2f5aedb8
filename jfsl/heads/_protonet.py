"""Prototypical networks."""

from collections.abc import Callable
from typing import NamedTuple

import jax
from jaxtyping import Array, Float

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import InputError, check_choice, check_positive
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output, no_variables

Distance = Callable[[Float[Array, " d"], Float[Array, " d"]], Float[Array, ""]]


class _State(NamedTuple):
    prototypes: Float[Array, "N d"]
    targets: Float[Array, "S N"]


def protonet(*, distance: str | Distance = "euclidean", scale: float | None = None) -> Head:
    """Score a query by its distance to each class's mean.

        scores_k = -scale * distance(z, c_k),   loss = cross-entropy

    Args:
        distance: "euclidean" (squared), "cosine" (the negated similarity), or your own function of one
            query vector and one prototype.
        scale: 1 by default, and 10 for "cosine", whose values are too close together for a softmax.

    Snell, Swersky and Zemel, Prototypical Networks for Few-shot Learning, NeurIPS 2017. The paper does not
    scale the cosine.
    """
    if not callable(distance):
        check_choice("distance", distance, ("euclidean", "cosine"))
    check_positive("scale", scale)
    factor = scale if scale is not None else 10.0 if distance == "cosine" else 1.0

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        targets = eq.membership(support)
        return _State(eq.prototypes(eq.flatten(support.features), targets), targets)

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        z = eq.flatten(query.features)
        if callable(distance):
            distances = jax.vmap(jax.vmap(distance, (None, 0)), (0, None))(z, state.prototypes)
            if distances.ndim != 2:
                raise InputError(f"The distance gave shape {distances.shape[2:]}, but must give one number.")
        elif distance == "cosine":
            distances = -eq.cosine_similarities(z, state.prototypes)
        else:
            distances = eq.squared_distances(z, state.prototypes, eq.classes_present(state.targets))
        return Output(eq.mask_classes(-factor * distances, state.targets))

    return Head(no_variables, adapt, score, eq.cross_entropy)
