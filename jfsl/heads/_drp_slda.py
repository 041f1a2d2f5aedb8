"""DRP-SLDA: word attention from a topic model, in front of dynamic routing."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Float, Int

from jfsl.episodes import Context, Words
from jfsl.errors import InputError, check_choice, check_count, check_positive
from jfsl.heads import _equations as eq
from jfsl.heads import _topics
from jfsl.heads._base import Head
from jfsl.heads._dr_proto import Cross, dr_proto
from jfsl.heads._r2d2 import r2d2
from jfsl.heads._signatures import RIDGE_STATISTIC
from jfsl.heads._word_attention import Statistic, with_word_attention
from jfsl.layers.words import look_up

# What each of the paper's ablations leaves out: the source pool (R), the topic model (S), the cross features (D).
ABLATIONS = ("nr", "ns", "nd", "ndr", "nds")
_WORDS_SHOWN = 6


class _Topics(NamedTuple):
    rows: Int[Array, " V"]  # each word's row below; 0 for a word that the support lacks
    specificity: Float[Array, " W"]
    chances: Float[Array, "W N"]  # P(k | w)
    shares: Float[Array, "W T"]  # P(t | w)
    words: Int[Array, "T shown"]  # each topic's most telling ones, or 0
    classes: Int[Array, " T"]


def topic_statistic(priors: _topics.Priors, sweeps: int | None = None, spare_topics: int = 2) -> Statistic:
    """t(w) = 1 / (entropy of P(. | w) + 0.1), from so many Gibbs `sweeps`, or else in closed form."""

    def fit(words: Words, targets: Float[Array, "S N"], rarity: Float[Array, " V"], context: Context) -> _Topics:
        ids = jnp.where(eq.examples_present(targets)[:, None], words.ids, 0)
        rows, size = _topics.number_words(ids, len(context.shared["vectors"]))
        if sweeps is None:
            counts = _topics.class_topics(rows[ids], targets, size)
        else:
            topics = targets.shape[1] + spare_topics
            assigned = _topics.sample_topics(context.key, rows[ids], targets, topics, sweeps, priors)
            counts = _topics.count_topics(assigned, rows[ids], targets, size, topics)
        chances = _topics.word_classes(counts, eq.classes_present(targets), priors)
        shares = counts.by_word / jnp.maximum(counts.by_word.sum(1, keepdims=True), 1)

        vocabulary = Words(jnp.zeros(size, jnp.int32).at[rows[ids]].set(ids), None, words.width)
        telling = jnp.log1p(counts.by_word) * shares * look_up(rarity, vocabulary, 1)[:, None] ** 4
        strengths, best = jax.lax.top_k(telling.T, min(_WORDS_SHOWN, size))
        shown = jnp.where(strengths > 0, vocabulary.ids[best], 0)
        return _Topics(rows, 1 / (entr(chances).sum(1) + 0.1), chances, shares, shown, counts.by_class.argmax(1))

    def apply(state: _Topics, words: Words, context: Context) -> Float[Array, "n L"]:
        return jnp.log(state.specificity)[look_up(state.rows, words)]

    def evidence(state: _Topics, words: Words, attention: Float[Array, "n L"]) -> dict[str, Array]:
        rows = look_up(state.rows, words)
        sums = {"topics": state.shares, "votes": state.chances}
        same = {"topic_words": state.words, "topic_classes": state.classes}
        return {name: jnp.einsum("nl,nlk->nk", attention, x[rows]) for name, x in sums.items()} | {
            name: jnp.broadcast_to(x, (len(words), *x.shape)) for name, x in same.items()
        }

    return Statistic(fit, apply, evidence)


def drp_slda(
    *,
    ablation: str | None = None,
    sampler: str = "closed-form",
    sweeps: int = 30,
    spare_topics: int = 2,
    alpha: float = 0.1,
    beta: float = 0.1,
    gamma: float = 0.1,
    epsilon: float = 1e-3,
    hidden: int = 25,
    dropout: float = 0.1,
    normalise: bool = True,
    cross: str | Cross = "gate",
    tau: float = 1.0,
    iterations: int = 3,
    scale: float | None = None,
    head: str = "routing",
    ridge_statistic: bool = False,
    vote: bool = False,
) -> Head:
    """Word attention from rarity and a supervised topic model, in front of `dr_proto`. It takes `Words`.

    Args:
        ablation: "nr" drops the rarity, "ns" the topic model, "nd" the cross features; "ndr" and "nds" drop two.
        sampler: "gibbs", or "closed-form" for its limit of one topic for each class.
        sweeps, spare_topics: the sampler's passes over the support, and its topics beyond the number of classes.
        alpha, beta, gamma: the priors of a text's topics, a topic's words and a topic's classes.
        epsilon, hidden, dropout, normalise: as for `with_word_attention`.
        cross, tau, iterations, scale: as for `dr_proto`.
        head: "routing", or "ridge" for `r2d2` in its place.
        ridge_statistic: let attention see the t(w) of `signatures` too.
        vote: add a learned multiple of sum_i alpha_i P(k | w_i) to class k's score.

    Journal of Data Acquisition and Processing, 2022, no. 3. The equations are reconstructed from its prose. The last
    three options are changes to the method.
    """
    dropped = (ablation or "n").lower()
    if ablation is not None:
        check_choice("ablation", dropped, ABLATIONS)
    if vote and "s" in dropped:
        raise InputError(f"vote needs the topic model, which the ablation {dropped} leaves out.")
    check_choice("sampler", sampler, ("closed-form", "gibbs"))
    check_choice("head", head, ("routing", "ridge"))
    check_count("sweeps", sweeps, 1, 10_000)
    check_count("spare_topics", spare_topics, 0, 1000)
    priors = _topics.Priors(alpha, beta, gamma)
    for name, prior in priors._asdict().items():
        check_positive(name, prior)
    routing = dr_proto(cross="none" if "d" in dropped else cross, tau=tau, iterations=iterations, scale=scale)
    topics = topic_statistic(priors, sweeps if sampler == "gibbs" else None, spare_topics)
    return with_word_attention(
        routing if head == "routing" else r2d2(),
        (topics,) * ("s" not in dropped) + (RIDGE_STATISTIC,) * ridge_statistic,
        pool="r" not in dropped,
        epsilon=epsilon,
        hidden=hidden,
        dropout=dropout,
        normalise=normalise,
        vote=vote,
    )
