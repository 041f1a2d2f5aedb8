"""ResNet-12 from a PyTorch state dict, against the same network in NumPy and in PyTorch."""

import functools
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from typer.testing import CliRunner

import jfsl
from jfsl import InputError
from jfsl.cli.main import app
from tests import oracles, tiny
from tests.pretrained.make_references import REFERENCES
from tests.samples import assert_close, assert_identical

SIZES = {"way": 2, "shot": 2, "query": 2, "progress": False}
EXACT = {"encoder.precision": "float32"}  # also on an accelerator
convert = functools.partial(jfsl.convert, seen="none")


def last_map(state, image):
    def layer(x, conv, norm):
        kernel = state[f"{conv}.weight"].transpose(2, 3, 1, 0)
        x = oracles.convolve(x, kernel, 1) if len(kernel) == 3 else x @ kernel[0, 0]
        x = (x - state[f"{norm}.running_mean"]) / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
        return x * state[f"{norm}.weight"] + state[f"{norm}.bias"]

    for at in (f"layer{number}.0." for number in (1, 2, 3, 4)):
        x = image
        for i in (1, 2, 3):
            x = layer(x, f"{at}conv{i}", f"{at}bn{i}")
            x = x + layer(image, f"{at}downsample.0", f"{at}downsample.1") if i == 3 else x
            x = np.maximum(x, 0.1 * x)
        image = oracles.pool(x)
    return image


@pytest.fixture
def weights(tmp_path):
    return tiny.resnet12(tmp_path / "weights.safetensors")


@pytest.mark.parametrize(("origin", "widths"), [("metaoptnet", (2, 5, 10, 20)), ("meta-baseline", (2, 4, 8, 16))])
def test_converted_weights_give_the_oracles_features(tmp_path, origin, widths):
    weights = tiny.resnet12(tmp_path / "weights.safetensors", widths=widths)
    convert(weights, tmp_path / "model", origin=origin, image_size=38, options=EXACT)
    images = tiny.pixels(38)[:2]
    mean, std = np.array([[120.396, 115.594, 104.540], [70.682, 68.276, 72.545]])
    if origin == "meta-baseline":
        mean, std = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    maps = np.stack([last_map(safetensors.numpy.load_file(weights), (image - mean) / std) for image in images])
    expected = maps.reshape(2, -1) if origin == "metaoptnet" else maps.mean((1, 2))
    assert abs(expected[0] - expected[1]).max() > 0.01 * abs(expected).max()
    assert_close(jfsl.embed((images, ["a", "b"]), model=tmp_path / "model", progress=False).x, expected)


def test_converted_weights_give_pytorchs_features(weights):
    model = convert(weights, mean=0.5, std=0.25, options=EXACT)
    expected = json.loads(REFERENCES.read_text())["resnet12"]
    assert_close(jfsl.embed((tiny.pixels(84), list("abc")), model=model, progress=False).x, np.array(expected), 2e-5)


@pytest.mark.parametrize("block", ["layer{}.", "module.layer{}.0.", "encoder.layer{}.", "module.encoder.layer{}.0."])
def test_every_layout_gives_the_same_model_without_the_head(weights, tmp_path, block, caplog):
    other = tiny.resnet12(tmp_path / "other.safetensors", block, more={"classifier.weight": (64, 20)})
    assert_identical(convert(other, origin=" RFS").weights, convert(weights, origin="rfs").weights)
    assert "no part of the encoder: 'classifier.weight'" in caplog.text


def test_feats_weights_meet_the_centre_of_an_image_that_is_scaled_to_92(weights, tmp_path):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (120, 163, 3), np.uint8))
    image.save(tmp_path / "a.png")
    convert(weights, tmp_path / "model", origin="feat")
    model = jfsl.load(tmp_path / "model")
    expected = np.asarray(image.resize((124, 92), Image.Resampling.BILINEAR), int)[4:88, 20:104]
    for data in (tmp_path / "a.png", np.asarray(image)[None]):
        dataset = jfsl.load_data(data, like=model.preprocessing, queries=True)
        assert abs(jfsl.load_data(dataset, like=model.preprocessing, queries=True).x[0] - expected).max() <= 1
    assert not model.seen and dataset.preprocessing.picture_note == "the centre at 84x84, whole images"


def test_one_of_two_networks_is_taken_by_its_prefix_in_any_precision(weights):
    state, expected = safetensors.numpy.load_file(weights), convert(weights, origin="feat").weights
    both = {f"student.{name}": 0 * array for name, array in state.items()}
    safetensors.numpy.save_file(both | {f"teacher.{k}": v.astype("bfloat16") for k, v in state.items()}, weights)
    with pytest.raises(InputError, match=r"'student\.', 'teacher\.'\. Name one with --prefix"):
        convert(weights, origin="feat")
    assert_close(convert(weights, origin="feat", prefix="teacher").weights, expected, 1e-2)


def test_the_command_writes_a_model_that_evaluates_fits_and_trains_further(weights, image_folder, tmp_path):
    out, seen = tmp_path / "model", tmp_path / "seen.txt"
    seen.write_text("class0 \r\n\r\nclass1\r\n", "utf-8-sig")
    command = ["convert", weights, "--out", out, "--mean", "0.5, 0.4,0.3", "--std", "0.25", "--image-size", 16]
    printed = CliRunner().invoke(app, [*map(str, command), "--seen", str(seen), "--json"], catch_exceptions=False)
    assert json.loads(printed.stdout)["options"]["encoder.width"] == 2
    start = jfsl.load(out).weights.encoder
    assert_close(start["constants"], {"mean": np.array([0.5, 0.4, 0.3]), "std": np.full(3, 0.25)})

    evaluation = jfsl.evaluate(image_folder, model=out, episodes=50, **SIZES)
    assert evaluation.classes == tuple(f"class{i}" for i in range(2, 10))
    assert evaluation.results[0].accuracy > 0.7
    fitted = jfsl.fit(image_folder, model=out, method="nearest", progress=False)
    assert jfsl.predict(fitted, image_folder / "class3", progress=False)["label"] == ["class3"] * 6
    model = jfsl.train(image_folder, init=out, episodes=2, val_episodes=2, test_episodes=0, **SIZES).model
    assert model.inherited == ("class0", "class1")
    assert_identical(model.weights.encoder["constants"], start["constants"])
    assert 0 < abs(model.weights.encoder["params"]["first0"] - start["params"]["first0"]).max() < 0.01
    with pytest.raises(InputError, match="holds a model already"):
        convert(weights, out, origin="rfs")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conv1.weight": np.zeros((64, 3, 3, 3))}, "easyfsl's resnet12"),
        ({"layer1.0.se.fc.0.weight": np.zeros((1, 2))}, "further tensors 'layer1.se.fc.0.weight'"),
        ({"layer3.1.conv1.weight": np.zeros((10, 10, 3, 3))}, "further tensors 'layer3.1.conv1.weight'"),
        ({"layer2.0.bn3.running_var": None}, "lacks 'layer2.bn3.running_var'"),
        ({"layer1.0.conv1.weight": None}, "has no layer1.conv1.weight"),
        ({"layer1.0.conv2.weight": np.zeros(2)}, "wrong number of axes"),
        ({"layer1.0.conv2.weight": np.zeros((2, 2, 5, 5))}, "do not fit"),
        ({"layer4.0.conv1.weight": np.zeros((7, 10, 3, 3))}, r"widths \(2, 5, 10, 7\)"),
        ({"layer1.0.bn1.bias": np.full(2, np.nan)}, "not finite in 'layer1.bn1.bias'"),
    ],
)
def test_another_network_is_refused_by_name(weights, tmp_path, change, message):
    state = safetensors.numpy.load_file(weights) | change
    safetensors.numpy.save_file({name: array for name, array in state.items() if array is not None}, weights)
    with pytest.raises(InputError, match=message):
        convert(weights, tmp_path / "model", origin="rfs")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"origin": None}, "or give --mean and --std"),
        ({"origin": "metabaseline"}, "Did you mean 'meta-baseline'"),
        ({"mean": "120,115,104"}, "divide it by 255"),
        ({"std": 0}, "std cannot be 0"),
        ({"std": [0.2, 0.2]}, "each of the weights' 3 colours"),
        ({"image_size": 8}, "at least 16x16"),
        ({"seen": None}, "--seen FILE, one a line, or give --seen none"),
        ({"seen": "absent.txt"}, "Cannot read absent.txt"),
    ],
)
def test_bad_settings_are_refused(weights, settings, message):
    with pytest.raises(InputError, match=message):
        convert(weights, **{"origin": "rfs"} | settings)


def test_a_pickle_is_not_opened(tmp_path):
    (tmp_path / "best.pth").write_bytes(pickle.dumps({"params": {}}))
    with pytest.raises(InputError, match=r"safetensors\.torch\.save_file"):
        convert(tmp_path / "best.pth", origin="feat")
