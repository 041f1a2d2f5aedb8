"""The plain baseline."""

from jaxtyping import Array

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_choice
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output, no_variables


def nearest(*, distance: str = "euclidean") -> Head:
    """Give a query the class of its nearest support example.

        scores_k = -min over the examples i of class k of distance(z, z_i)

    Args:
        distance: "euclidean" (squared) or "cosine" (the negated similarity).
    """
    check_choice("distance", distance, ("euclidean", "cosine"))

    def adapt(variables: Variables, support: Support, context: Context) -> tuple[Array, Array]:
        return eq.flatten(support.features), eq.membership(support)

    def score(variables: Variables, state: tuple[Array, Array], query: Query, context: Context) -> Output:
        examples, targets = state
        z = eq.flatten(query.features)
        if distance == "cosine":
            similarities = eq.cosine_similarities(z, examples)
        else:
            similarities = -eq.squared_distances(z, examples, eq.examples_present(targets))
        return Output(eq.class_max(similarities, targets), {"similarity": similarities})

    return Head(no_variables, adapt, score, eq.cross_entropy)
