"""The one interface that every method has."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support


class Output(NamedTuple):
    scores: Float[Array, "Q N"]  # logits: higher is likelier
    evidence: Any = None  # arrays that explain the scores, by name
    batch_stats: Any = None  # the head's new BatchNorm statistics, when training


class Head(NamedTuple):
    """Pure functions of one episode, made by a factory as an Optax optimiser is.

    init(key, support)                      -> variables, which may be empty
    adapt(variables, support, context)      -> state, such as prototypes
    score(variables, state, query, context) -> output
    loss(scores, targets, mask)             -> scalar

    A head may also `prepare(x, y)`, once and on the host, arrays by name from the training examples. They are
    saved with the model, and reach it and its encoder as `context.shared`. A `transductive` head's scores for
    one query depend on the other queries. A head that can tell cheaply what scores each support example gets
    from the others gives them as `held_out(state)`. With `ready`, `init` gives variables that are fit for use without
    training.
    """

    init: Callable[[PRNGKeyArray, Support], Variables]
    adapt: Callable[[Variables, Support, Context], Any]
    score: Callable[[Variables, Any, Query, Context], Output]
    loss: Callable[[Array, Array, Array], Array]
    prepare: Callable[[Any, np.ndarray], dict[str, np.ndarray]] | None = None
    transductive: bool = False
    held_out: Callable[[Any], Float[Array, "S N"]] | None = None
    ready: bool = False


def no_variables(key: PRNGKeyArray, support: Support) -> Variables:
    """The `init` of a head that has nothing to train."""
    return {}


def run(head: Head, variables: Variables, support: Support, query: Query, context: Context) -> Output:
    """Adapt to the support, then score the queries."""
    return head.score(variables, head.adapt(variables, support, context), query, context)


@dataclasses.dataclass(frozen=True)
class Shortened:
    """A head's `score`, with a `shorter` form that leaves out a constant for each query, and so ranks alike."""

    whole: Callable[[Variables, Any, Query, Context], Output]
    shorter: Callable[[Variables, Any, Query, Context], Output]

    def __call__(self, variables: Variables, state: Any, query: Query, context: Context) -> Output:
        return self.whole(variables, state, query, context)


def for_ranking(head: Head) -> Head:
    """The cheapest head that puts each query's classes in the same order."""
    return head._replace(score=head.score.shorter) if isinstance(head.score, Shortened) else head
