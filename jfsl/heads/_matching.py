"""Matching networks."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jfsl.encoders import Encoder, Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import InputError, check_positive, check_range
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._full_context import init_full_context, query_context, support_context
from jfsl.heads._owned import with_encoders

_WIDEST_CONTEXT = 4096  # The LSTMs hold 28 weights for each pair of features.


class _State(NamedTuple):
    examples: Float[Array, "S d"]
    targets: Float[Array, "S N"]


def attention_log_probabilities(logits: Float[Array, "Q S"], targets: Float[Array, "S N"]) -> Float[Array, "Q N"]:
    """log p_k = log sum_i softmax_i(logits) Y_ik. Rows of `targets` are one-hot, or zero for padding.

    Each class is summed around its own maximum, so that a distant class keeps its value and its gradient.
    """
    tops = eq.class_max(jax.lax.stop_gradient(logits), targets)
    relative = jnp.where(eq.examples_present(targets)[None], logits - tops[:, targets.argmax(1)], 0)
    sums = eq.matmul(jnp.exp(relative), targets)
    return eq.mask_classes(jax.nn.log_softmax(tops + jnp.log(jnp.where(sums > 0, sums, 1))), targets)


def _random_order(key: PRNGKeyArray, count: int) -> Int[Array, " count"]:
    """A permutation in which padding at the end leaves the order of the other examples alone."""
    return jax.vmap(lambda i: jax.random.bits(jax.random.fold_in(key, i)))(jnp.arange(count)).argsort()


def matching(
    encoder: Encoder | None = None,
    *,
    scale: float = 40.0,
    fce: bool = False,
    steps: int | None = None,
    separate_encoders: bool = False,
) -> Head:
    """Score a class by the attention that the query pays to its examples.

        a_i = softmax_i(scale * cos(F(x), G(x_i))),   scores_k = log sum_i a_i Y_ik,   loss = -scores_y

    Args:
        encoder: the encoder to duplicate for `separate_encoders`.
        scale: the factor of the cosine.
        fce: use full context embeddings, which need training. The support is shuffled by the context's key
            first, so that position says nothing about class.
        steps: how often a query reads the support under `fce`; by default once for each support example.
        separate_encoders: train one encoder for the support and one for queries. The head then owns both,
            and takes raw examples.

    Vinyals et al., Matching Networks for One Shot Learning, NeurIPS 2016. The paper's scale is 1. Its query
    LSTM has the read-out in its state; here it is in the input, as in Chen et al. (ICLR 2019).
    """
    check_positive("scale", scale)
    check_range("steps", steps, 1, 10_000)
    if steps is not None and not fce:
        raise InputError("steps counts the reads of the full context embeddings. Set fce=true as well.")

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        if not fce:
            return {}
        width = eq.flatten(support.features).shape[1]
        if width > _WIDEST_CONTEXT:
            raise InputError(
                f"fce takes at most {_WIDEST_CONTEXT:,} features, but gets {width:,}. Use a narrower encoder."
            )
        return {"params": init_full_context(key, width)}

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        examples, targets = eq.flatten(support.features), eq.membership(support)
        if fce:
            order = _random_order(context.key, len(examples))
            examples = support_context(variables["params"], examples[order], eq.examples_present(targets)[order])
            examples = examples[order.argsort()]
        return _State(examples, targets)

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        z, mask = eq.flatten(query.features), eq.examples_present(state.targets)
        if fce:
            z = query_context(variables["params"], z, state.examples, mask, steps)
        logits = scale * eq.cosine_similarities(z, state.examples)
        attention = jax.nn.softmax(logits, where=mask[None])
        return Output(attention_log_probabilities(logits, state.targets), {"attention": attention})

    head = Head(init, adapt, score, eq.cross_entropy)
    if not separate_encoders:
        return head
    if encoder is None:
        raise InputError("separate_encoders needs the encoder to duplicate: one with weights, such as mlp or conv4.")
    return with_encoders(head, encoder, separate=True)
