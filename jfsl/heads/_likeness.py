"""How alike a query is to each example, whatever the head that classifies it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PyTree

from jfsl.encoders import idf
from jfsl.episodes import Context, Support, Words
from jfsl.heads import _equations as eq
from jfsl.heads._views import Frame, arrange, join, mixes


class Neighbourhood(NamedTuple):
    """The support's examples, then its names, as single vectors."""

    frame: Frame
    mix: Float[Array, " V"]
    points: Float[Array, "R d"]
    used: Bool[Array, " R"]


def neighbourhood(support: Support, shared: Any = None) -> Neighbourhood:
    """`Words` have no distances, so the encoder `idf` stands in for them, here and for the queries of `likeness`."""
    if isinstance(support.features, Words):
        context = Context(jax.random.key(0), shared)
        support = support._replace(features=idf().apply({}, support.features, support.mask, context)[0])
    frame, rows = arrange(support)
    mix = jnp.asarray(mixes(support.features)[0])
    return Neighbourhood(frame, mix, join(rows.views, mix), eq.examples_present(rows.targets))


def likeness(around: Neighbourhood, features: PyTree[Array]) -> Float[Array, "Q R"]:
    """1 for the same features, 0 at the mean squared distance between two examples, and negative beyond."""
    distances = eq.centred_distances(join(around.frame.views(features), around.mix), around.points)
    return jnp.where(around.used[None], 1 - distances / 2, eq.MASKED)
