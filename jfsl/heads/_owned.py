"""A head that runs its encoder itself, inside each episode."""

import dataclasses
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from jfsl.encoders import Encoder, Variables
from jfsl.episodes import Context, Query, Support
from jfsl.heads._base import Head, Output


def nest(parts: dict[str, Variables]) -> Variables:
    """{part: {collection: tree}} -> {collection: {part: tree}}."""
    names = {name for part in parts.values() for name in part}
    return {name: {key: part[name] for key, part in parts.items() if name in part} for name in names}


def part_of(variables: Variables, key: str) -> Variables:
    return {name: parts[key] for name, parts in variables.items() if key in parts}


def with_encoders(head: Head, encoder: Encoder, *, separate: bool = False, transductive: bool = False) -> Head:
    """Put `encoder` in front of `head`. The result takes raw examples, and owns the encoder's variables.

    Args:
        separate: give the support and the queries a copy each. They start equal, so that their features
            are comparable from the first step.
        transductive: normalise the support and the queries by their own statistics at test time too.
    """
    query_part = "query" if separate else "support"

    def encode(variables: Variables, part: str, x: Support | Query, context: Context) -> tuple[Any, Any]:
        context = dataclasses.replace(context, train=context.train or transductive)
        features, stats = encoder.apply(part_of(variables, part), x.features, x.mask, context)
        return x._replace(features=features), stats

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        encoder_key, head_key = jax.random.split(key)
        parts = dict.fromkeys(("support", query_part), encoder.init(encoder_key, support.features))
        encoded, _ = encode(nest(parts), "support", support, Context(key))
        return nest(parts | {"head": head.init(head_key, encoded)})

    def adapt(variables: Variables, support: Support, context: Context) -> tuple[Any, Any]:
        encoded, stats = encode(variables, "support", support, context)
        return head.adapt(part_of(variables, "head"), encoded, context), stats

    def score(variables: Variables, state: tuple[Any, Any], query: Query, context: Context) -> Output:
        encoded, query_stats = encode(variables, query_part, query, context)
        output = head.score(part_of(variables, "head"), state[0], encoded, context)
        stats = {"support": state[1], query_part: query_stats, "head": output.batch_stats}
        stats = {part: tree for part, tree in stats.items() if tree is not None and context.train}
        return output._replace(batch_stats=stats or None)

    return head._replace(init=init, adapt=adapt, score=score, transductive=head.transductive or transductive)
