"""Model-agnostic meta-learning."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jfsl.encoders import Encoder, Variables, identity
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_count, check_positive
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._descent import descend
from jfsl.heads._owned import nest, part_of


class _State(NamedTuple):
    params: Any  # after the inner steps
    batch_stats: Any  # the support's
    targets: Float[Array, "S N"]


def _batch_statistics(encoder: Encoder, variables: Variables, support: Support, context: Context) -> Any:
    """The support's own moments, which an encoder gives only as decay * running + (1 - decay) * batch."""

    def moved(value: float) -> Any:
        running = jax.tree.map(lambda leaf: jnp.full_like(leaf, value), variables["batch_stats"])
        return encoder.apply(variables | {"batch_stats": running}, support.features, support.mask, context)[1]

    shares = moved(0)
    decays = jax.lax.stop_gradient(jax.tree.map(jnp.subtract, moved(1), shares))
    return jax.tree.map(lambda share, decay: share / (1 - decay), shares, decays)


def maml(
    encoder: Encoder | None = None,
    *,
    rate: float = 0.1,
    steps: int = 5,
    test_steps: int = 10,
    first_order: bool = False,
    hidden: int | None = None,
) -> Head:
    """Learn weights from which a few gradient steps on the support give a good classifier. It needs training.

        theta <- theta - rate * grad CE_support(theta),   loss = CE_query(theta)

    Args:
        encoder: the encoder to adapt too. The head then owns it, and takes raw examples.
        steps, test_steps: the inner steps in training, and afterwards.
        first_order: do not differentiate the inner gradients.
        hidden: units in a layer before the output: by default 300 on fixed features, and none after an encoder.

    Finn, Abbeel and Levine, Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks, ICML 2017. Departures:
    all classes start from one output vector, so a model serves any way and any order of classes (Ye and Chao, ICLR
    2022); and BatchNorm normalises queries by the support's moments, where the paper's lets them see each other.
    """
    check_positive("rate", rate)
    check_count("steps", steps, 1, 1000)
    check_count("test_steps", test_steps, 1, 10_000)
    units = (0 if encoder else 300) if hidden is None else hidden
    check_count("hidden", units, 0, 16_384)
    body = encoder or identity()

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        keys = jax.random.split(key, 2)
        own = body.init(keys[0], support.features)
        z = eq.flatten(body.apply(own, support.features, support.mask, Context(key))[0])
        head: Variables = {"params": {"out": jnp.zeros(units or z.shape[1])}}
        if units:
            kernel = jax.random.normal(keys[1], (z.shape[1], units)) / z.shape[1] ** 0.5
            head["params"] |= {"kernel": kernel, "bias": jnp.zeros(units)}
        if not encoder:  # One rate then suits features of any size.
            head["constants"] = {"centre": z.mean(0), "spread": jnp.sqrt(z.var(0).mean()) + 1e-12}
        return nest({"encoder": own, "head": head})

    def logits(variables: Variables, x: PyTree[Array], mask: Array, context: Context) -> Float[Array, "m N"]:
        head, params = part_of(variables, "head"), variables["params"]["head"]
        z = eq.flatten(body.apply(part_of(variables, "encoder"), x, mask, context)[0])
        if not encoder:
            z = (z - head["constants"]["centre"][None]) / head["constants"]["spread"]
        if units:
            z = jax.nn.relu(z @ params["kernel"] + params["bias"][None])
        return z @ params["out"] + params["offsets"][None]

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        targets, inner = eq.membership(support), dataclasses.replace(context, train="batch_stats" in variables)
        support, head, way = (
            support._replace(mask=eq.examples_present(targets)),
            variables["params"]["head"],
            targets.shape[1],
        )
        start = variables["params"] | {
            "head": head | {"out": jnp.tile(head["out"][:, None], way), "offsets": jnp.zeros(way)}
        }

        def scores(params: Any) -> Float[Array, "S N"]:
            return logits(variables | {"params": params}, support.features, support.mask, inner)

        params = descend(scores, start, targets, optax.sgd(rate), steps if context.train else test_steps, first_order)
        own = part_of(variables | {"params": params}, "encoder")
        return _State(
            params, {"encoder": _batch_statistics(body, own, support, inner)} if inner.train else None, targets
        )

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        adapted = variables | {"params": state.params, "batch_stats": state.batch_stats or {}}
        scores = logits(adapted, query.features, query.mask, dataclasses.replace(context, train=False))
        return Output(eq.mask_classes(scores, state.targets), batch_stats=state.batch_stats if context.train else None)

    return Head(init, adapt, score, eq.cross_entropy)
