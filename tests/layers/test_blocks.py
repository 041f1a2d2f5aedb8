"""The CPU's convolution blocks against the plain ones, which every other platform runs."""

import functools

import jax
import numpy as np
import pytest

from jfsl.layers import block, block_cpu
from jfsl.layers.block import Block, Layout
from jfsl.layers.norm import Moments, Norm
from tests.samples import assert_close

WIDTH = 6
POOLED, UNPADDED, UNPOOLED = Layout(1, True), Layout(0, True), Layout(1, False)


def make_blocks(count, channels, running, convolved):
    rng = np.random.default_rng(0)
    vector = functools.partial(rng.standard_normal, WIDTH, np.float32)
    kernels = [rng.standard_normal((3, 3, WIDTH if i else channels, WIDTH), np.float32) / 4 for i in range(count)]
    return [
        Block(kernel, Norm(vector(), vector(), Moments(vector(), 1 + vector() ** 2) if running else None))
        for kernel in ([None, *kernels[1:]] if convolved else kernels)
    ]


@pytest.mark.parametrize(
    ("shape", "layouts", "running", "convolved"),
    [
        ((28, 28, 1), [POOLED] * 3, False, False),
        ((14, 18, 3), [UNPADDED, UNPOOLED], False, False),
        ((14, 18, 3), [POOLED, UNPADDED], True, False),
        ((9, 13, 3), [POOLED], False, False),
        ((5, 5, WIDTH), [POOLED] * 2, False, True),
        ((131, 6, 5), [POOLED], False, False),
    ],
    ids=["omniglot", "unpadded", "running", "odd", "convolved", "large"],
)
def test_values_moments_and_gradients_agree(shape, layouts, running, convolved):
    x, mask = np.random.default_rng(1).random((5, *shape), np.float32), np.array([True, True, False, True, True])
    blocks = make_blocks(len(layouts), shape[-1], running, convolved)

    def outcome(stack):
        def loss(blocks, x):
            maps, moments = stack(layouts, blocks, x, mask)
            return jax.numpy.sin(maps).sum(), (maps, moments)

        return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(blocks, x)

    assert_close(outcome(block_cpu.stack), outcome(block.stack), 5e-4)


def test_blank_regions_and_second_derivatives_agree():
    """Every corner of a window ties on blank paper, and adapting an encoder differentiates its gradient."""
    x, mask = np.zeros((3, 12, 12, 1), np.float32), np.ones(3, bool)
    x[:, 2:5, 2:5] = np.random.default_rng(1).random((3, 3, 3, 1))

    def outcome(stack):
        gradient = jax.grad(lambda blocks: jax.numpy.sin(stack([POOLED] * 2, blocks, x, mask)[0]).sum())
        size = jax.grad(lambda blocks: sum((leaf**2).sum() for leaf in jax.tree.leaves(gradient(blocks))))
        return jax.jit(size)(make_blocks(2, 1, running=False, convolved=False))

    assert_close(outcome(block_cpu.stack), outcome(block.stack), 2e-3)
