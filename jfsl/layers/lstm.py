"""The LSTM: its cell, and a bidirectional pass over padded sequences."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

# {"kernel": [..., inputs + d, 4d], "bias": [..., 4d]}, with gates in the order input, forget, cell, output.
Lstm = dict[str, Array]
State = tuple[Array, Array]  # hidden, cell


def init_lstm(key: PRNGKeyArray, inputs: int, width: int, copies: tuple[int, ...] = ()) -> Lstm:
    """The kernel has PyTorch's distribution. A bidirectional LSTM is two `copies`."""
    bound = width**-0.5
    kernel = jax.random.uniform(key, (*copies, inputs + width, 4 * width), minval=-bound, maxval=bound)
    return {"kernel": kernel, "bias": jnp.zeros((*copies, 4 * width))}


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * jnp.tanh(0.5 * x)  # faster on a CPU than an exponential and a division


def lstm_cell(gates: Array, cell: Array) -> State:
    """The next state from the gates before their activations, which lie along axis 1."""
    i, f, g, o = jnp.split(gates, 4, 1)
    cell = _sigmoid(f) * cell + _sigmoid(i) * jnp.tanh(g)
    return _sigmoid(o) * jnp.tanh(cell), cell


def bilstm(
    lstm: Lstm,
    x: Float[Array, "n L inputs"],
    mask: Bool[Array, "n L"],
    read: Callable[[Float[Array, "2 d n"]], Float[Array, "2 k n"]] = lambda hidden: hidden,
) -> Float[Array, "n L 2 k"]:
    """What `read` takes from both directions' states at each place. Padding follows the real places, and is ignored.

    Both directions run in one loop, the second on each sequence reversed within its own length. The batch is the last
    axis, which vectorises better than a narrow state, and the gates are recomputed for the gradient, not stored.
    """
    places, lengths = jnp.arange(x.shape[1])[None], mask.sum(1, keepdims=True)
    mirror = jnp.where(mask, lengths - 1 - places, places)[..., None]
    inputs = jnp.stack([x, jnp.take_along_axis(x, mirror, 1, mode="promise_in_bounds")]).transpose(2, 0, 3, 1)
    kernel, bias = lstm["kernel"].transpose(0, 2, 1), lstm["bias"][..., None]

    def step(state: State, x: Float[Array, "2 inputs n"]) -> tuple[State, Array]:
        state = lstm_cell(kernel @ jnp.concatenate([x, state[0]], 1) + bias, state[1])
        return state, read(state[0])

    zeros = jnp.zeros((2, kernel.shape[1] // 4, len(x)))
    outputs = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), (zeros, zeros), inputs)[1]
    forward, backward = outputs.transpose(1, 3, 0, 2)
    return jnp.stack([forward, jnp.take_along_axis(backward, mirror, 1, mode="promise_in_bounds")], 2)
