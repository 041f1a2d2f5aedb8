"""Kernel ridge regression on one-hot targets, tuned on the support itself."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_count, check_positive, check_range
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output, no_variables
from jfsl.heads._ridge import kernel_ridge_solve, landmark_ridge_solve
from jfsl.heads._views import Frame, Rows, arrange, join, mixes, search

# What leave-one-out chooses from. The first of each is the default.
_GAMMAS = (1.5, 0.5, 4.0, 12.0)
_RIDGES = (0.15, 0.02, 0.8)
_PRIORS = (0.3, 0.0, 1.0)
_ROWS_TO_TUNE = 1536
_HALF_KNOWN = 12.0  # With so many examples, the estimate for a new one of the class is about half its target.
_LONE_NAME = 0.75  # What a name is worth, in examples, to a class that has none.
_SHARPNESS = 3.5  # From `python -m experiments.calibration`.


class Settings(NamedTuple):
    mix: Float[Array, " V"]
    gamma: Float[Array, ""]
    ridge: Float[Array, ""]


class State(NamedTuple):
    frame: Frame
    settings: Settings
    stretch: Float[Array, "d N"]
    basis: Float[Array, "B d+N"]
    coefficients: Float[Array, "B N"]
    prior: Float[Array, "names d"]
    present: Bool[Array, " N"]
    held_out: Float[Array, "S N"]


def _ranks(targets: Float[Array, "R N"]) -> Float[Array, " R"]:
    """How many later rows have each row's class, so 0 for a name. Rows that take no part rank last."""
    later = jnp.cumsum(targets[::-1], 0)[::-1] - 1
    return jnp.where(eq.examples_present(targets), (later * targets).sum(1), len(targets))


def _sample(rows: Rows) -> Rows:
    """Of a large support, up to eight rows from each of as many classes as fit."""
    if len(rows.targets) <= _ROWS_TO_TUNE:
        return rows
    taken = jnp.lexsort((rows.targets.argmax(1), _ranks(rows.targets) // 8))[:_ROWS_TO_TUNE]
    return Rows(tuple(x[taken] for x in rows.views), rows.targets[taken], rows.named, rows.judged[taken])


def _tune(rows: Rows, options: Settings) -> Settings:
    """The best of `options`, whose fields each hold several values."""
    rows = _sample(rows)
    distances = [eq.squared_distances(x, x) for x in rows.views]

    def chosen(choices: Int[Array, "3"]) -> Settings:
        return Settings(*(values[choices[i]] for i, values in enumerate(options)))

    def held_out(choices: Int[Array, "3"]) -> Float[Array, "R N"]:
        mix, gamma, ridge = chosen(choices)
        kernel = jnp.exp(-gamma / 2 * sum(mix[v] * each for v, each in enumerate(distances)))
        return kernel_ridge_solve(kernel, rows.targets, eq.examples_present(rows.targets), ridge)[1]

    return chosen(search(held_out, rows, *map(len, options)))


def _stretch(z: Float[Array, "R d"], targets: Float[Array, "R N"], between: float) -> tuple[Array, Array]:
    """The map onto the whitened class means, and the rows' images under it, each without itself in its own mean."""
    means, counts = eq.prototypes(z, targets), targets.sum(0, keepdims=True)
    products = eq.matmul(means, means.T)
    floor = jnp.trace(products) / jnp.maximum((counts > 0).sum(), 1) + 1e-6
    factor = jnp.linalg.cholesky(products + floor * jnp.eye(len(means)))
    whiten = between**0.5 * jax.scipy.linalg.solve_triangular(factor, jnp.eye(len(means)), lower=True).T
    profiles = eq.matmul(z, means.T)
    profiles += targets * (counts > 1) * (profiles - jnp.square(z).sum(1, keepdims=True)) / jnp.maximum(counts - 1, 1)
    return eq.matmul(means.T, whiten), eq.matmul(profiles, whiten)


def _kernel(a: Float[Array, "m d"], b: Float[Array, "n d"], gamma: Array) -> Float[Array, "m n"]:
    return jnp.exp(-gamma / 2 * eq.squared_distances(a, b))


def _balance(examples: Float[Array, " N"], rows: Float[Array, " N"]) -> Float[Array, " N"]:
    """Larger targets for small classes, which would otherwise hardly ever be the answer."""
    sizes, present = jnp.where(examples > 0, rows, _LONE_NAME), rows > 0
    mean = jnp.where(present, sizes, 0).sum() / jnp.maximum(present.sum(), 1)
    return (1 + _HALF_KNOWN / sizes) / (1 + _HALF_KNOWN / jnp.maximum(mean, _LONE_NAME))


def _solve(
    points: Float[Array, "R d"], wanted: Float[Array, "R k"], rows: Rows, settings: Settings, landmarks: int
) -> tuple[Float[Array, "B d"], Float[Array, "B k"], Float[Array, "R k"]]:
    """The points that have coefficients, the coefficients, and the leave-one-out predictions."""
    used = eq.examples_present(rows.targets)
    if len(points) <= landmarks:
        return points, *kernel_ridge_solve(_kernel(points, points, settings.gamma), wanted, used, settings.ridge)
    chosen = jnp.argsort(_ranks(rows.targets))[:landmarks]
    kernel = _kernel(points, points[chosen], settings.gamma)
    return points[chosen], *landmark_ridge_solve(kernel, chosen, wanted, used, settings.ridge)


def _logits(estimates: Float[Array, "m N"], present: Bool[Array, " N"]) -> Float[Array, "m N"]:
    """Ridge estimates probabilities, but strays below zero. asinh is a logarithm that can follow it there."""
    return jnp.where(present[None], _SHARPNESS * jnp.arcsinh(10 * estimates), eq.MASKED)


def kernel_ridge(
    *,
    gamma: float | None = None,
    ridge: float | None = None,
    between: float = 2.0,
    names: bool = True,
    ngrams: bool = True,
    landmarks: int = 4096,
) -> Head:
    """Regress the one-hot targets on a Gaussian kernel. What is not given is chosen by leave-one-out.

        K_ij = exp(-gamma |z_i - z_j|^2 / 2),   f(z) = k(z) (K + ridge I)^-1 Y,   scores = 3.5 asinh(10 f(z))

    The features are first centred and scaled so that the support's mean squared length is one.

    Args:
        between: how much more the directions count in which the class means differ; 0 for no more.
        names: count a class's encoded name as one more example, and a query's product with it as a prior, where
            the names agree with the examples.
        ngrams: let a text's character n-grams join the kernel.
        landmarks: in a larger support, only so many examples have coefficients, which bounds time and memory.
    """
    check_positive("gamma", gamma)
    check_range("ridge", ridge, 1e-4)
    check_range("between", between, 0, 100)
    check_count("landmarks", landmarks, 2)

    def adapt(variables: Variables, support: Support, context: Context) -> State:
        frame, rows = arrange(support, names)
        options = mixes(support.features, ngrams), (gamma,) if gamma else _GAMMAS, (ridge,) if ridge else _RIDGES
        settings = _tune(jax.lax.stop_gradient(rows), Settings(*map(jnp.asarray, options)))
        z, counts, (size, way) = join(rows.views, settings.mix), rows.targets.sum(0), support.targets.shape
        stretch, profiles = _stretch(z, rows.targets, between)
        added = jnp.square(profiles).sum() / jnp.maximum(counts.sum(), 1)
        settings = settings._replace(gamma=settings.gamma / (1 + added))

        # The solve is linear, so the names' prior is fitted beside the targets, and its weight chosen afterwards.
        targets = rows.targets * _balance(rows.targets[:size].sum(0), counts)[None]
        prior = z[size:]
        wanted = jnp.concatenate([targets, eq.matmul(z, prior.T)], 1)
        basis, solution, left_out = _solve(jnp.concatenate([z, profiles], 1), wanted, rows, settings, landmarks)
        coefficients, held_out = solution[:, :way], left_out[:, :way]
        if support.side is not None:
            gain, weights = (wanted - left_out)[:, way:], jnp.asarray(_PRIORS)
            weight = weights[search(lambda choices: held_out + weights[choices[0]] * gain, rows, len(weights))[0]]
            coefficients, held_out = coefficients - weight * solution[:, way:], held_out + weight * gain
            prior *= weight
        present = counts > 0
        return State(frame, settings, stretch, basis, coefficients, prior, present, _logits(held_out[:size], present))

    def score(variables: Variables, state: State, query: Query, context: Context) -> Output:
        z = join(state.frame.views(query.features), state.settings.mix)
        kernel = _kernel(jnp.concatenate([z, eq.matmul(z, state.stretch)], 1), state.basis, state.settings.gamma)
        estimates = eq.matmul(kernel, state.coefficients)
        return Output(
            _logits(estimates + eq.matmul(z, state.prior.T) if len(state.prior) else estimates, state.present)
        )

    return Head(no_variables, adapt, score, eq.cross_entropy, held_out=lambda state: state.held_out)
