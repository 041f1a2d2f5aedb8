"""Running a head on one support and any number of queries."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from jfsl import heads
from jfsl.data import ranks_within
from jfsl.engine._devices import on_cpu
from jfsl.engine._learner import Weights, count_rows, values_per_row, work_per_row
from jfsl.episodes import Context, Query, Support, as_float, query_set

_VALUES_PER_CALL = 2**27
_SIZES = (512, 64, 8, 1)  # Queries are padded to one of these, so few programs serve every count.
_MOST_FOLDS = 20
_SMALL_SUPPORT = 1000


def _context(weights: Weights) -> Context:
    return Context(jax.random.key(0), weights.shared)


def _adapt(head: heads.Head, weights: Weights, support: Support) -> tuple[Any, heads.Neighbourhood]:
    support = as_float(support)
    return head.adapt(weights.head, support, _context(weights)), heads.neighbourhood(support, weights.shared)


_optimised = jax.jit(_adapt, static_argnums=0)
# For a small support, optimising the machine code takes a second and saves a tenth of one.
_hasty = jax.jit(_adapt, static_argnums=0, compiler_options={"xla_backend_optimization_level": 0})


def adapt(head: heads.Head, weights: Weights, support: Support) -> tuple[Any, heads.Neighbourhood]:
    """The head's state for this support, and the support's neighbourhood, which shares most of that work."""
    small = len(support.mask) <= _SMALL_SUPPORT and not weights.head and on_cpu()
    return (_hasty if small else _optimised)(head, weights, support)


@functools.partial(jax.jit, static_argnums=(0, 3))
def adapt_alone(head: heads.Head, weights: Weights, support: Support, judged: bool = False) -> tuple[Any, Array | None]:
    """The head's state; and if `judged`, the scores that each example gets from the others, whatever its targets."""
    support, context = as_float(support), _context(weights)
    state = head.adapt(weights.head, support, context)
    if not judged:
        return state, None
    return state, head.held_out(state) if head.held_out else heads.held_out_scores(head, weights.head, support, context)


def state_shapes(head: heads.Head, weights: Weights, support: Support) -> Any:
    return jax.eval_shape(
        lambda weights, support: head.adapt(weights.head, support, _context(weights)), weights, support
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def _output(head: heads.Head, field: str, weights: Weights, state: Any, query: Query) -> PyTree[Array]:
    return getattr(head.score(weights.head, state, as_float(query), _context(weights)), field)


@functools.partial(jax.jit, static_argnums=(0, 1))
def applied(module: Any, method: str, params: Any, *arguments: PyTree[Array | np.ndarray]) -> Any:
    """A method of a Flax module, for a query that should not wait. The result stays on the device."""
    return module.apply({"params": params}, *arguments, method=method)


def _in_pieces(program: Callable[[Query], Any], features: PyTree[np.ndarray], way: int) -> Any:
    count, parts = count_rows(features), []
    values = max(values_per_row(features) * way, 32 * work_per_row(features))
    sizes = [size for size in _SIZES if size == 1 or size * values <= _VALUES_PER_CALL]
    size = min((size for size in sizes if size >= count), default=sizes[0])
    for first in range(0, count, size):
        rows = np.arange(first, first + size)
        query = Query(
            jax.tree.map(functools.partial(np.take, indices=rows, axis=0, mode="clip"), features),
            rows < count,  # type: ignore[arg-type]
        )
        parts.append(jax.device_get(program(query)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


def takes_all_queries(head: heads.Head, weights: Weights) -> bool:
    """A transductive head that has weights only normalises by the queries, for which a batch of them will do."""
    return head.transductive and not weights.head


def score(head: heads.Head, weights: Weights, state: Any, features: PyTree[np.ndarray], way: int) -> np.ndarray:
    """The scores `[Q, N]` of these queries."""
    if takes_all_queries(head, weights):
        return np.asarray(_output(head, "scores", weights, state, query_set(features)))
    # A head with parameters may pair every query with every class; the others multiply matrices.
    pairs = way if weights.head else min(way, 32)
    return _in_pieces(functools.partial(_output, head, "scores", weights, state), features, pairs)


def evidence(head: heads.Head, weights: Weights, state: Any, features: PyTree[np.ndarray], way: int) -> dict[str, Any]:
    """The head's evidence for these queries."""
    return _in_pieces(functools.partial(_output, head, "evidence", weights, state), features, way) or {}


@jax.jit
def neighbourhood(support: Support, shared: Any = None) -> heads.Neighbourhood:
    return heads.neighbourhood(as_float(support), shared)


@jax.jit
def _likeness(around: heads.Neighbourhood, query: Query) -> Float[Array, "Q R"]:
    return heads.likeness(around, as_float(query.features))


def likeness(around: heads.Neighbourhood, features: PyTree[np.ndarray]) -> Float[np.ndarray, "Q R"]:
    """How alike each of these queries is to each example, and then to each name."""
    return _in_pieces(functools.partial(_likeness, around), features, 32)


def held_out(
    head: heads.Head, weights: Weights, support: Support, state: Any, y: Int[np.ndarray, " S"]
) -> Float[np.ndarray, "S N"]:
    """The scores that each example gets from the others. They mean nothing for the only example of a class.

    Unless the head gives them, each of up to 20 rounds holds out one example of every class, or an equal share of them.
    """
    if head.held_out:
        return np.asarray(head.held_out(state))
    sizes, ranks = np.bincount(y), ranks_within(y)
    folds, scores = np.where(sizes[y] > 1, ranks % _MOST_FOLDS, -1), np.zeros(support.targets.shape, np.float32)
    on_device = jax.device_put(support)
    for fold in range(folds.max() + 1):
        without, _ = adapt(head, weights, on_device._replace(mask=jnp.asarray(folds != fold)))
        features = jax.tree.map(lambda leaf, rows=folds == fold: leaf[rows], support.features)
        scores[folds == fold] = score(head, weights, without, features, scores.shape[1])
    return scores
