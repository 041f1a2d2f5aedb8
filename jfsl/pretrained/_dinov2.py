"""DINOv2: a vision transformer, with its own preprocessing."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from jfsl.episodes import as_float
from jfsl.layers.transformer import Dense, Shape, blocks, norm
from jfsl.pretrained._hub import CONFIG, PREPROCESSOR, WEIGHTS, Snapshot
from jfsl.pretrained._image import ImageModel
from jfsl.pretrained._weights import BlockNames, Params, Tensors, check_setting, shape_of

_NAMES = BlockNames(
    ("attention.attention.query", "attention.attention.key", "attention.attention.value"),
    "attention.output.dense",
    "norm1",
    "mlp.fc1",
    "mlp.fc2",
    "norm2",
    ("layer_scale1.lambda1", "layer_scale2.lambda1"),
)


def _bicubic(new: int, old: int) -> Float[np.ndarray, "new old"]:
    """The matrix that resizes as PyTorch does: a cubic kernel with a = -0.75, and no smoothing. JAX's has -0.5."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)[None]
    t, a = abs(centres[:, None] - taps), -0.75
    weights = np.where(t <= 1, ((a + 2) * t - a - 3) * t * t + 1, a * (((t - 5) * t + 8) * t - 4))
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1).astype(int)]).astype(np.float32)


class Dinov2(nn.Module):
    """Each image's class token, and with `all_tokens` its patches' too. Pixels are bytes, or values from 0 to 1."""

    shape: Shape
    patch: int
    mean: tuple[float, ...]
    spread: tuple[float, ...]
    all_tokens: bool = False

    @nn.compact
    def __call__(self, pixels: Array) -> Float[Array, "n *tokens d"]:
        n, patch, width = len(pixels), self.patch, self.shape.width
        rows, columns = pixels.shape[1] // patch, pixels.shape[2] // patch
        x = as_float(pixels[:, : rows * patch, : columns * patch]).reshape(-1, 3)
        x = (x - np.array([self.mean], np.float32)) / np.array([self.spread], np.float32)
        x = x.reshape(n, rows, patch, columns, patch, 3).transpose(0, 1, 3, 5, 2, 4).reshape(n * rows * columns, -1)
        x = Dense(width, "float32", name="patches")(x).reshape(n, -1, width)
        # The first position has the class token added to it.
        positions = self.param("positions", nn.initializers.normal(0.02), (1 + rows * columns, width))
        x = jnp.pad(x, ((0, 0), (1, 0), (0, 0))) + positions[None]
        x = blocks(self.shape, x, first_only=not self.all_tokens)
        return norm(self.shape, "norm")(x if self.all_tokens else x[:, 0])


class Dinov2Model(ImageModel):
    def __init__(self, snapshot: Snapshot, precision: str) -> None:
        super().__init__(snapshot, precision)
        config, steps = snapshot.settings(CONFIG), snapshot.settings(PREPROCESSOR)
        check_setting(self.name, config, "use_swiglu_ffn", (False,))
        for step in ("do_resize", "do_center_crop", "do_rescale", "do_normalize"):
            check_setting(self.name, steps, step, (True,))
        self.shortest, self.filter = steps["size"]["shortest_edge"], Image.Resampling(steps["resample"])
        self.crop = (steps["crop_size"]["height"], steps["crop_size"]["width"])
        self.width = config["hidden_size"]
        hidden = int(self.width * config.get("mlp_ratio", 4))
        shape = shape_of(self.name, config, hidden, norm_first=True, precision=precision)
        self.module = Dinov2(shape, config["patch_size"], tuple(steps["image_mean"]), tuple(steps["image_std"]))

    def _convert(self) -> Params:
        tensors = Tensors(self.snapshot.folder / WEIGHTS)
        stored = tensors["embeddings.position_embeddings"][0]
        side = round((len(stored) - 1) ** 0.5)
        down, across = (_bicubic(pixels // self.module.patch, side) for pixels in self.crop)
        grid = np.einsum("ia,jb,abd->ijd", down, across, stored[1:].reshape(side, side, -1), optimize=True)
        return tensors.blocks(self.module.shape.layers, _NAMES) | {
            "positions": np.vstack([stored[0] + tensors["embeddings.cls_token"][0, 0], grid.reshape(-1, self.width)]),
            "patches": tensors.dense("embeddings.patch_embeddings.projection"),
            "norm": tensors.norm("layernorm"),
        }
