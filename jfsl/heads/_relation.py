"""Relation networks."""

from typing import NamedTuple

import chex
import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from jfsl.encoders import Encoder, Variables
from jfsl.episodes import Context, Query, Support
from jfsl.errors import check_range
from jfsl.heads import _equations as eq
from jfsl.heads._base import Head, Output
from jfsl.heads._owned import with_encoders
from jfsl.layers.block import Layout
from jfsl.layers.conv import ConvStack, convolve, kernel_init
from jfsl.layers.norm import BatchNorm

# The smallest maps that survive the module's two poolings, with and without padding.
_LEAST_PADDED, _LEAST_UNPADDED = 4, 10


class _State(NamedTuple):
    sums: Float[Array, "N *shape"]
    targets: Float[Array, "S N"]


def class_sums(
    support_features: Float[Array, "S *shape"], targets: Float[Array, "S N"], shots: float | Array
) -> Float[Array, "N *shape"]:
    """C_k = the sum of class k's features, rescaled to `shots` examples where it has another number."""
    means = eq.prototypes(eq.flatten(support_features), targets)
    return (shots * means).reshape(-1, *support_features.shape[1:])


class RelationModule(nn.Module):
    """g([C_k; f(x)]) for each query and class, before the sigmoid.

    Maps `[h, w, c]` pass two convolution blocks, and vectors two dense blocks, each with BatchNorm. Two dense
    layers follow. The first layer is linear, so it is applied to classes and queries apart, then summed.
    """

    width: int = 64
    hidden: int = 8

    @nn.compact
    def __call__(
        self,
        sums: Float[Array, "N *shape"],
        queries: Float[Array, "Q *shape"],
        mask: Bool[Array, "Q N"],
        use_batch: bool,
    ) -> Float[Array, "Q N"]:
        chex.assert_rank([sums, queries], {2, 4})
        chex.assert_equal_shape_suffix([sums, queries], sums.ndim - 1)
        chex.assert_shape(mask, (len(queries), len(sums)))
        maps, channels = sums.ndim == 4, sums.shape[-1]
        padding = int(min(sums.shape[1:3]) < _LEAST_UNPADDED)
        kernel = self.param("pair", kernel_init, (*((3, 3) if maps else ()), 2 * channels, self.width))
        by_class, by_query = (
            convolve(x, half, padding) if maps else x @ half
            for x, half in zip((sums, queries), jnp.split(kernel, 2, -2), strict=True)
        )
        x = (by_query[:, None] + by_class[None]).reshape(mask.size, *by_class.shape[1:])
        if maps:
            blocks = ConvStack(self.width, (Layout(padding, pool=True),) * 2, convolved=True, name="blocks")
            x = blocks(x, mask.ravel(), use_batch).reshape(mask.size, -1)
        else:
            x = nn.relu(BatchNorm(self.width, name="norm0")(x, mask.ravel(), use_batch))
            x = nn.Dense(self.width, use_bias=False, kernel_init=kernel_init, name="dense1")(x)
            x = nn.relu(BatchNorm(self.width, name="norm1")(x, mask.ravel(), use_batch))
        # As in the paper's code, the few hidden units start with a bias of 1, which keeps them alive.
        x = nn.relu(nn.Dense(self.hidden, kernel_init=kernel_init, bias_init=nn.ones, name="hidden")(x))
        return nn.Dense(1, kernel_init=kernel_init, name="out")(x).reshape(mask.shape)


def _maps_or_vectors(features: PyTree[Array]) -> Float[Array, "examples *shape"]:
    shape = getattr(features, "shape", ())
    return features if len(shape) == 4 and min(shape[1:3]) >= _LEAST_PADDED else eq.flatten(features)


def relation(encoder: Encoder | None = None, *, width: int = 64, hidden: int = 8, transductive: bool = False) -> Head:
    """Score a query and a class by a learned module. It needs training.

        C_k = sum of class k's features,   scores_k = g([C_k; z]),   loss = mean (sigmoid(scores) - Y)^2

    Args:
        encoder: with `transductive`, an encoder for the head to own and normalise in the same way.
        width: filters or units in the module's two blocks.
        hidden: units in its last hidden layer.
        transductive: normalise by the statistics of the episode's queries at test time, as the paper's code
            does. A query's score then depends on the other queries.

    Sung et al., Learning to Compare: Relation Network for Few-Shot Learning, CVPR 2018. Departures: running
    statistics at test time; PyTorch's default distribution for the initial weights; and sums rescaled to the
    training shot, which changes nothing at that shot and lets the model serve any other.
    """
    check_range("width", width, 1, 4096)
    check_range("hidden", hidden, 1, 4096)
    module = RelationModule(width, hidden)

    def init(key: PRNGKeyArray, support: Support) -> Variables:
        features, targets = _maps_or_vectors(support.features)[:1], eq.membership(support)
        shots = targets.sum() / eq.classes_present(targets).sum(dtype=targets.dtype)
        variables = module.init(key, features, features, jnp.ones((1, 1), bool), False)
        return {**variables, "constants": {"shots": shots}}

    def adapt(variables: Variables, support: Support, context: Context) -> _State:
        targets, shots = eq.membership(support), variables["constants"]["shots"]
        return _State(class_sums(_maps_or_vectors(support.features), targets, shots), targets)

    def score(variables: Variables, state: _State, query: Query, context: Context) -> Output:
        scores, changed = module.apply(
            variables,
            state.sums,
            _maps_or_vectors(query.features),
            query.mask[:, None] & eq.classes_present(state.targets)[None],
            context.train or transductive,
            mutable=["batch_stats"] if context.train else [],
        )
        return Output(eq.mask_classes(scores, state.targets), batch_stats=changed.get("batch_stats"))

    head = Head(init, adapt, score, eq.sigmoid_mse, transductive=transductive)
    return with_encoders(head, encoder, transductive=True) if transductive and encoder else head
