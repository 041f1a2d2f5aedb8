"""Kernel ridge regression on one-hot targets, tuned on the support itself."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jfsl.encoders import Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_count, check_positive, check_range
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output, no_variables
from jfsl.heads._discriminant import Linear, discriminant, ranks_of
from jfsl.heads._ridge import inverse_root, kernel_ridge_solve, landmark_ridge_solve
from jfsl.heads._views import Frame, Rows, Views, arrange, join, mixes, search

# What leave-one-out chooses from. The first of each is the default.
_GAMMAS = (1.5, 0.5, 4.0, 12.0)
_RIDGES = (0.15, 0.02, 0.8)
_PRIORS = (0.3, 0.0, 1.0)
_ROWS_TO_TUNE, _ROWS_TO_STRETCH, _MOST_FOLDS = 1536, 2048, 10
_ROWS_TO_REGRESS, _ROWS_TO_SKETCH = 16_384, 512
_WIDEST_DISCRIMINANT = 6144  # It keeps several matrices of features by features.
_HALF_KNOWN = 12.0  # With so many examples, the estimate for a new one of the class is about half its target.
_LONE_NAME = 0.75  # What a name is worth, in examples, to a class that has none.
_SHARPNESS = 3.5  # From `python -m experiments.calibration`.


class Settings(NamedTuple):
    mix: Float[Array, " V"]
    gamma: Float[Array, ""]
    ridge: Float[Array, ""]
    prior: Float[Array, ""]


class Solution(NamedTuple):
    """The estimates for `z` are kernel([z, z @ stretch], basis) @ coefficients, plus the names' prior."""

    gamma: Float[Array, ""]
    stretch: Float[Array, "d k"]
    basis: Float[Array, "B d+k"]
    coefficients: Float[Array, "B N"]


class Discriminant(NamedTuple):
    """Of a very large support. The scores for `z` are linear([z, kernel(z, basis)])."""

    gamma: Float[Array, ""]
    basis: Float[Array, "B d"]
    linear: Linear


class State(NamedTuple):
    frame: Frame
    settings: Settings
    solution: Solution | Discriminant
    names: Float[Array, "names d"]
    present: Bool[Array, " N"]
    held_out: Float[Array, "S N"]


def _balanced(targets: Float[Array, "R N"], named: Bool[Array, " N"]) -> Float[Array, "R N"]:
    """Larger targets for small classes, which would otherwise hardly ever be the answer."""
    counts = targets.sum(0)
    sizes = jnp.where(counts > named, counts, _LONE_NAME)
    mean = jnp.where(counts > 0, sizes, 0).sum() / jnp.maximum((counts > 0).sum(), 1)
    return targets * ((1 + _HALF_KNOWN / sizes) / (1 + _HALF_KNOWN / jnp.maximum(mean, _LONE_NAME)))[None]


def _prior(z: Float[Array, "m d"], names: Float[Array, "names d"]) -> Float[Array, "m #N"]:
    return eq.matmul(z, names.T) if len(names) else jnp.zeros((len(z), 1))


def _tune(rows: Rows, names: Views, options: Settings, most: int) -> Settings:
    """The best of `options`, whose fields each hold several values, by closed-form leave-one-out."""
    if len(rows.targets) > most:  # up to eight rows from each of as many classes as fit
        taken = jnp.lexsort((rows.targets.argmax(1), ranks_of(rows.targets) // 8))[:most]
        rows = Rows(tuple(x[taken] for x in rows.views), rows.targets[taken], rows.named, rows.judged[taken])
    targets, used = _balanced(rows.targets, rows.named), eq.examples_present(rows.targets)
    distances, priors = (
        [eq.squared_distances(x, x) for x in rows.views],
        list(map(_prior, rows.views, names, strict=True)),
    )

    # A held-out example's class is one short, and a refit would give it larger targets for that. Without this, two
    # shots would favour a narrow kernel, to which class sizes matter less.
    sizes = jnp.maximum(rows.targets.sum(0, keepdims=True), 2)
    one_short = jnp.where(rows.targets > 0, (1 + _HALF_KNOWN / (sizes - 1)) / (1 + _HALF_KNOWN / sizes), 1)

    def chosen(choices: Int[Array, "4"]) -> Settings:
        return Settings(*(values[choices[i]] for i, values in enumerate(options)))

    def held_out(choices: Int[Array, "4"]) -> Float[Array, "R N"]:
        mix, gamma, ridge, weight = chosen(choices)
        distance, prior = (sum(mix[v] * each for v, each in enumerate(parts)) for parts in (distances, priors))
        _, estimates = kernel_ridge_solve(jnp.exp(-gamma / 2 * distance), targets - weight * prior, used, ridge)
        return estimates * one_short + weight * prior

    return chosen(search(held_out, rows, *map(len, options)))


def _kernel(a: Float[Array, "m d"], b: Float[Array, "n d"], gamma: Array) -> Float[Array, "m n"]:
    return jnp.exp(-gamma / 2 * eq.centred_distances(a, b))


def _plain(
    z: Float[Array, "R d"], prior: Array, rows: Rows, settings: Settings, landmarks: int
) -> tuple[Solution, Float[Array, "R N"]]:
    """The solution and the leave-one-out estimates, with a kernel that knows nothing of the labels."""
    problem = _balanced(rows.targets, rows.named) - prior, eq.examples_present(rows.targets), settings.ridge
    if len(z) <= landmarks:
        basis, (coefficients, held_out) = z, kernel_ridge_solve(_kernel(z, z, settings.gamma), *problem)
    else:
        basis = z[chosen := jnp.argsort(ranks_of(rows.targets))[:landmarks]]
        coefficients, held_out = landmark_ridge_solve(_kernel(z, basis, settings.gamma), chosen, *problem)
    return Solution(settings.gamma, jnp.zeros((z.shape[1], 0)), basis, coefficients), held_out + prior


def _stretched(
    z: Float[Array, "R d"], prior: Array, rows: Rows, settings: Settings, between: float
) -> tuple[Solution, Float[Array, "R N"]]:
    """The same, with the features' projection on the whitened class means joined to them.

    This kernel depends on the labels, so the closed form would let each example see its own. Held-out estimates
    come from solving again instead, each time without one example of every class, or a tenth of them.
    """
    gram = eq.matmul(z, z.T)
    distances = jnp.maximum(jnp.diag(gram)[:, None] - 2 * gram + jnp.diag(gram)[None], 0)

    def solve(targets: Float[Array, "R N"]) -> tuple[Solution, Float[Array, "R N"]]:
        counts, used = targets.sum(0, keepdims=True), eq.examples_present(targets)
        shares = targets / jnp.maximum(counts, 1)
        products = eq.matmul(shares.T, eq.matmul(gram, shares))
        floor = jnp.trace(products) / jnp.maximum((counts > 0).sum(), 1) + 1e-6
        mixing = between**0.5 * eq.matmul(shares, inverse_root(products, floor).T)
        profiles = eq.matmul(gram, mixing)
        gamma = settings.gamma / (1 + jnp.square(profiles * used[:, None]).sum() / jnp.maximum(used.sum(), 1))
        kernel = jnp.exp(-gamma / 2 * (distances + eq.squared_distances(profiles, profiles)))
        coefficients, _ = kernel_ridge_solve(kernel, _balanced(targets, rows.named) - prior, used, settings.ridge)
        solution = Solution(gamma, eq.matmul(z.T, mixing), jnp.concatenate([z, profiles], 1), coefficients)
        return solution, eq.matmul(kernel, coefficients) + prior

    folds = jnp.where(rows.judged, ranks_of(rows.targets * rows.judged[:, None]) % _MOST_FOLDS, -1)

    def refit(fold: Array, held_out: Float[Array, "R N"]) -> Float[Array, "R N"]:
        out = (folds == fold)[:, None]
        return jnp.where(out, jax.lax.stop_gradient(solve(jnp.where(out, 0, rows.targets))[1]), held_out)

    return solve(rows.targets)[0], jax.lax.fori_loop(0, folds.max() + 1, refit, jnp.zeros_like(rows.targets))


def _discriminated(
    z: Float[Array, "R d"], rows: Rows, gamma: Array, landmarks: int
) -> tuple[Discriminant, Float[Array, "R N"]]:
    """The solution and held-out scores. The basis is a sample of the rows: one that favoured rare classes would
    give each of their examples a column of its own, and so fit them by heart.
    """
    count, used = min(max(2 * z.shape[1], 256), 1024, landmarks), eq.examples_present(rows.targets)
    drawn = jnp.asarray(np.random.RandomState(0).permutation(len(z)))
    basis = z[drawn[jnp.flatnonzero(used[drawn], size=count)]]
    linear, held_out = discriminant(z, _kernel(z, basis, gamma), rows.targets, rows.judged)
    return Discriminant(gamma, basis, linear), held_out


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

    The features are first centred and scaled so that the support's mean squared length is one. Beyond 16,384 rows
    of up to 6,144 features, unless `ridge` is given, discriminant analysis of `z` and up to 1,024 of the kernel's
    columns takes the place of the regression. It is many times quicker, and fairer to rare classes.

    Args:
        between: how much more the directions count in which the class means differ; 0 for no more. A support of
            over 2,048 rows does without.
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
        size, present = len(support.mask), eq.classes_present(rows.targets)
        huge = len(rows.targets) > max(_ROWS_TO_REGRESS, landmarks) and not ridge
        huge = huge and sum(x.shape[1] for x in rows.views) <= _WIDEST_DISCRIMINANT
        options = (
            mixes(support.features, ngrams),
            (gamma,) if gamma else _GAMMAS,
            (ridge,) if ridge else _RIDGES,
            (0.0,) if support.side is None or huge else _PRIORS,
        )
        fixed = jax.lax.stop_gradient(rows)
        tried, most = Settings(*map(jnp.asarray, options)), _ROWS_TO_SKETCH if huge else _ROWS_TO_TUNE
        settings = _tune(fixed, tuple(x[size:] for x in fixed.views), tried, most)
        z = join(rows.views, settings.mix)
        if huge:
            found, scores = _discriminated(z, rows, settings.gamma, landmarks)
            return State(frame, settings, found, z[:0], present, jnp.where(present[None], scores[:size], eq.MASKED))
        weighted_names = settings.prior * z[size:]
        if between and len(z) <= min(_ROWS_TO_STRETCH, landmarks):
            solution, held_out = _stretched(z, _prior(z, weighted_names), rows, settings, between)
        else:
            solution, held_out = _plain(z, _prior(z, weighted_names), rows, settings, landmarks)
        return State(frame, settings, solution, weighted_names, present, _logits(held_out[:size], present))

    def score(variables: Variables, state: State, query: Query, context: Context) -> Output:
        z, solution = join(state.frame.views(query.features), state.settings.mix), state.solution
        if isinstance(solution, Discriminant):
            scores = solution.linear(jnp.hstack([z, _kernel(z, solution.basis, solution.gamma)]))
            return Output(jnp.where(state.present[None], scores, eq.MASKED))
        kernel = _kernel(jnp.concatenate([z, eq.matmul(z, solution.stretch)], 1), solution.basis, solution.gamma)
        return Output(_logits(eq.matmul(kernel, solution.coefficients) + _prior(z, state.names), state.present))

    return Head(no_variables, adapt, score, eq.cross_entropy, held_out=lambda state: state.held_out)
