"""What the programs for a GPU or TPU hold. Lowering them needs no such device."""

import re

import jax
import numpy as np
import pytest

import jfsl
from jfsl import encoders, engine, heads
from jfsl.engine import _chunk, _step
from jfsl.episodes import class_index, classification

Y = np.repeat(np.arange(20), 4)
TASK, INDEX = classification(16, 2, 2), class_index(Y)
VECTORS, IMAGES = np.zeros((80, 512), np.float32), np.zeros((80, 16, 16, 3), np.uint8)
TO_THE_HOST = r"callback|infeed|outfeed|stablehlo\.(send|recv)"
platforms = pytest.mark.parametrize("platform", ["cuda", "tpu"])


def evaluation(head, platform):
    weights = engine.weight_shapes(engine.Learner(encoders.identity(), head), VECTORS, way=16)
    arrays = _chunk.Arrays(weights, VECTORS, None, INDEX, np.uint32(0), None)
    shares = _chunk.Shares(np.zeros(1, np.int32), np.full(1, 8, np.int32), None)
    traced = _chunk.run_chunk.trace(_chunk.Job(head, TASK, "test", False, None, 8, 8), arrays, shares)
    return traced.lower(lowering_platforms=(platform,)).as_text()


def training(platform):
    learner, recipe = engine.Learner(encoders.conv4(width=8), heads.protonet()), jfsl.Recipe(augment=("shift",))
    state = jax.eval_shape(lambda w: _step.init_state(recipe, w), engine.weight_shapes(learner, IMAGES, way=16))
    arguments = (state, np.float32(0)), IMAGES, INDEX, np.uint32(0), np.zeros(2, np.int32)
    traced = _step._run_steps.trace(_step.Job(learner, TASK, recipe, None, True), *arguments)
    return traced.lower(lowering_platforms=(platform,)).as_text()


@platforms
@pytest.mark.parametrize("head", [heads.protonet(), heads.dr_proto()], ids=["protonet", "dr-proto"])
def test_a_chunk_has_no_loop_and_no_transfer_to_the_host(head, platform):
    text = evaluation(head, platform)
    assert not re.search(TO_THE_HOST, text)
    assert "stablehlo.while" not in text and "stablehlo.while" in evaluation(head, "cpu")


@platforms
@pytest.mark.parametrize(
    "head",
    [heads.protonet(), heads.matching(), heads.nearest(), heads.simpleshot(), heads.tim(), heads.r2d2()],
    ids=["protonet", "matching", "nearest", "simpleshot", "tim", "r2d2"],
)
def test_every_product_of_features_has_full_precision(head, platform):
    products = [line for line in evaluation(head, platform).splitlines() if "dot_general" in line and "512x" in line]
    assert products and all("HIGHEST, HIGHEST" in line for line in products)


@platforms
def test_training_convolves_natively_and_stays_on_the_device(platform):
    text = training(platform)
    assert not re.search(TO_THE_HOST, text)
    assert text.count("stablehlo.while") == 1, "only the steps are a loop"
    assert "stablehlo.convolution" in text and "stablehlo.convolution" not in training("cpu")
