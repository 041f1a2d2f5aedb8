"""The full context embeddings of Matching networks: features that depend on the whole support."""

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jfsl.heads._equations import MASKED
from jfsl.layers.lstm import Lstm, State, init_lstm, lstm_cell

Lstms = dict[str, Lstm]


def init_full_context(key: PRNGKeyArray, width: int) -> Lstms:
    """The LSTMs "forward" and "backward", over the support, and "read", for queries of `width` features."""
    inputs = {"forward": width, "backward": width, "read": 2 * width}
    return {
        name: init_lstm(own, inputs[name], width) for name, own in zip(inputs, jax.random.split(key, 3), strict=True)
    }


def _lstm_step(lstm: Lstm, state: State, x: Float[Array, "batch inputs"]) -> State:
    return lstm_cell(jnp.concatenate([x, state[0]], 1) @ lstm["kernel"] + lstm["bias"][None], state[1])


def _keep_if(active: Bool[Array, ""], new: State, old: State) -> State:
    return jnp.where(active, new[0], old[0]), jnp.where(active, new[1], old[1])


def support_context(lstms: Lstms, features: Float[Array, "S d"], mask: Bool[Array, " S"]) -> Float[Array, "S d"]:
    """G_i = z_i + forward_i + backward_i, from a bidirectional LSTM over the unmasked examples in order."""
    chex.assert_rank(features, 2)
    chex.assert_shape(mask, (len(features),))

    def sweep(name: str) -> Float[Array, "S d"]:
        def step(state: State, example: tuple[Array, Array]) -> tuple[State, Array]:
            state = _keep_if(example[1], _lstm_step(lstms[name], state, example[0][None]), state)
            return state, state[0][0]

        zeros = jnp.zeros_like(features[:1])
        return jax.lax.scan(step, (zeros, zeros), (features, mask), reverse=name == "backward")[1]

    return features + sweep("forward") + sweep("backward")


def query_context(
    lstms: Lstms,
    query_features: Float[Array, "Q d"],
    support_features: Float[Array, "S d"],
    mask: Bool[Array, " S"],
    steps: int | None = None,
) -> Float[Array, "Q d"]:
    """Read the support `steps` times, by default once for each unmasked example. From h = z, each step is

    r = sum_i softmax_i(h . G_i) G_i,   h = z + LSTM([z; r], h)
    """
    chex.assert_rank([query_features, support_features], 2)
    chex.assert_equal_shape_suffix([query_features, support_features], 1)
    chex.assert_shape(mask, (len(support_features),))
    active = jnp.arange(len(mask)) < mask.sum() if steps is None else jnp.ones(steps, bool)

    def step(state: State, active: Bool[Array, ""]) -> tuple[State, None]:
        read = jax.nn.softmax(jnp.where(mask[None], state[0] @ support_features.T, MASKED)) @ support_features
        hidden, cell = _lstm_step(lstms["read"], state, jnp.concatenate([query_features, read], 1))
        return _keep_if(active, (hidden + query_features, cell), state), None

    return jax.lax.scan(step, (query_features, jnp.zeros_like(query_features)), active)[0][0]
