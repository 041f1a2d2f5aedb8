import jax
import numpy as np
import pytest

from jfsl import InputError, encoders
from jfsl.episodes import Context
from tests import oracles
from tests.samples import assert_close, scrambled

KEY = jax.random.key(0)


def features(encoder, variables, x, train=False):
    return jax.jit(encoder.apply)(variables, x, np.ones(len(x), bool), Context(KEY, train=train))


@pytest.mark.parametrize(
    ("options", "paddings", "pools"), [({}, (1, 1, 1, 1), 4), ({"pools": 2, "unpadded": 2}, (0, 0, 1, 1), 2)]
)
def test_conv4_equals_its_oracle_even_beside_an_outlier(options, paddings, pools):
    x, encoder = np.random.default_rng(0).random((3, 28, 28, 1), np.float32), encoders.conv4(width=8, **options)
    x[2] *= 1e6
    variables = scrambled(jax.eval_shape(encoder.init, KEY, x))
    expected = np.stack([oracles.conv4(variables, image.astype(float), paddings, pools) for image in x[:2]])
    assert_close(features(encoder, variables, x)[0][:2], expected)


@pytest.mark.parametrize(
    ("side", "options", "shape"),
    [(28, {}, 1), (84, {}, 5), (28, {"pools": 2, "unpadded": 2}, 5), (84, {"pools": 2, "unpadded": 2}, 19)],
)
def test_conv4_has_the_papers_output_sizes(side, options, shape):
    encoder, x = encoders.conv4(**options), np.zeros((2, side, side, 3), np.float32)
    maps = jax.eval_shape(lambda: encoder.apply(encoder.init(KEY, x), x, np.ones(2, bool), Context(KEY))[0])
    assert maps.shape == (2, shape, shape, 64)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_conv4_uses_the_native_convolution_on_accelerators(platform):
    encoder, x = encoders.conv4(), np.zeros((2, 28, 28, 1), np.float32)
    arguments = jax.eval_shape(encoder.init, KEY, x), x, np.ones(2, bool), Context(KEY, train=True)
    text = jax.jit(encoder.apply).trace(*arguments).lower(lowering_platforms=(platform,)).as_text()
    assert text.count("stablehlo.convolution") == 4
    assert "dot_general" not in text


@pytest.mark.parametrize(("shape", "message"), [((10,), "takes images"), ((15, 40, 1), "at least 16x16")])
def test_conv4_refuses_what_it_cannot_encode(shape, message):
    with pytest.raises(InputError, match=message):
        encoders.conv4().init(KEY, np.zeros((2, *shape), np.float32))


def test_mlp_standardises_columns_and_tracks_batch_moments():
    x, encoder = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32), encoders.mlp(layers=1, hidden=4)
    in_other_units = x * np.float32([1000, 0.001, 0]) + np.float32([5, 0, 0.1])
    variables = jax.jit(encoder.init)(KEY, in_other_units)
    standard = (x - x.mean(0)) / x.std(0) * [1, 1, 0]
    hidden = standard @ np.asarray(variables["params"]["hidden0"]["kernel"])
    expected = np.maximum(hidden / np.sqrt(hidden.var(0) + 1e-5), 0) @ np.asarray(variables["params"]["out"]["kernel"])
    z, stats = features(encoder, variables, in_other_units, train=True)
    assert_close(z, expected)
    assert_close(stats["norm0"]["var"], 0.9 + 0.1 * hidden.var(0))


def test_a_custom_encoder_gets_one_example_or_a_batch():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for batched, expected in ((False, [6, 24]), (True, 30)):
        encoder = encoders.custom(lambda factor, x: factor * x.sum(), 2.0, batched=batched)
        np.testing.assert_array_equal(features(encoder, encoder.init(KEY, x), x)[0], expected)
