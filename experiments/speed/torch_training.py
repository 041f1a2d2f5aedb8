"""Training steps as they are usually written in PyTorch, from jfsl's first weights and on jfsl's episodes."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from experiments.speed.torch_device import DEVICE, load, timed
from experiments.speed.torch_words import ridge

Arrays = Mapping[str, Tensor]


def _block(kernel: Tensor, padding: int, pool: bool) -> list[nn.Module]:
    convolution = nn.Conv2d(kernel.shape[2], kernel.shape[3], 3, padding=padding, bias=False)
    convolution.weight.data.copy_(kernel.permute(3, 2, 0, 1))
    return [convolution, nn.BatchNorm2d(kernel.shape[3]), nn.ReLU(inplace=True), *[nn.MaxPool2d(2)] * pool]


def _dense(arrays: Arrays, name: str) -> nn.Linear:
    layer = nn.Linear(*arrays[f"{name}/kernel"].shape, bias=f"{name}/bias" in arrays)
    layer.weight.data.copy_(arrays[f"{name}/kernel"].T)
    if layer.bias is not None:
        layer.bias.data.copy_(arrays[f"{name}/bias"])
    return layer


class ProtoNet(nn.Module):
    """With Conv4 for images, and an MLP for vectors."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        if arrays["x"].ndim == 4:
            layers = [each for i in range(4) for each in _block(arrays[f"encoder/params/kernel{i}"], 1, True)]
        else:
            hidden = (
                _dense(arrays, f"encoder/params/hidden{i}")
                for i in range(2)
                if f"encoder/params/hidden{i}/kernel" in arrays
            )
            layers = [each for layer in hidden for each in (layer, nn.BatchNorm1d(256), nn.ReLU(inplace=True))]
            layers.append(_dense(arrays, "encoder/params/out"))
        self.encoder = nn.Sequential(*layers, nn.Flatten())

    def forward(self, x: Tensor, way: int, shot: int, labels: Tensor) -> Tensor:
        z = self.encoder(x).view(way, len(x) // way, -1)
        distances = torch.cdist(z[:, shot:].flatten(0, 1), z[:, :shot].mean(1)).square()
        return functional.cross_entropy(-distances, labels)


class R2D2(nn.Module):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        self.ridge, self.scale = (nn.Parameter(arrays[f"head/params/log_{name}"]) for name in ("ridge", "scale"))

    def forward(self, x: Tensor, way: int, shot: int, labels: Tensor) -> Tensor:
        x, y = x.unflatten(0, (way, -1)), torch.eye(way, device=DEVICE).repeat_interleave(shot, 0)
        weights = ridge(x[:, :shot].flatten(0, 1), y, 10**self.ridge)
        return functional.cross_entropy(10**self.scale * (x[:, shot:].flatten(0, 1) @ weights), labels)


class Relation(nn.Module):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        blocks = (_block(arrays[f"encoder/params/kernel{i}"], int(i > 1), i < 2) for i in range(4))
        self.encoder, padding = (
            nn.Sequential(*(each for block in blocks for each in block)),
            int(arrays["x"].shape[1] < 50),
        )
        kernels = arrays["head/params/pair"], arrays["head/params/blocks/kernel1"]
        self.blocks = nn.Sequential(*(each for kernel in kernels for each in _block(kernel, padding, True)))
        self.dense = nn.Sequential(_dense(arrays, "head/params/hidden"), nn.ReLU(), _dense(arrays, "head/params/out"))

    def forward(self, x: Tensor, way: int, shot: int, labels: Tensor) -> Tensor:
        z = self.encoder(x).unflatten(0, (way, -1))
        sums, queries = torch.broadcast_tensors(z[None, :, :shot].sum(2), z[:, shot:].flatten(0, 1)[:, None])
        maps = self.blocks(torch.cat([sums, queries], 2).flatten(0, 1))
        scores = self.dense(maps.permute(0, 2, 3, 1).flatten(1)).view(-1, way).sigmoid()
        return functional.mse_loss(scores, functional.one_hot(labels, way).float())


class Maml(nn.Module):
    """Second order, with five inner steps. As in jfsl, the queries are normalised by the support's moments."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        kernels = [arrays[f"head/params/encoder/kernel{i}"].permute(3, 2, 0, 1).contiguous() for i in range(4)]
        self.own = nn.ParameterList([each for kernel in kernels for each in (kernel, torch.ones(64), torch.zeros(64))])
        self.out = nn.Parameter(arrays["head/params/head/out"])

    @staticmethod
    def logits(params: list[Tensor], x: Tensor, support: int | None = None) -> Tensor:
        for kernel, scale, bias in zip(params[0:12:3], params[1:12:3], params[2:12:3], strict=True):
            x = functional.conv2d(x, kernel, padding=1)
            if support is None:
                x = functional.batch_norm(x, None, None, scale, bias, training=True)
            else:
                variance, mean = torch.var_mean(x[:support], (0, 2, 3), correction=0, keepdim=True)
                x = (x - mean) * (scale[:, None, None] * (variance + 1e-5).rsqrt()) + bias[:, None, None]
            x = functional.max_pool2d(x.relu(), 2)
        return x.permute(0, 2, 3, 1).flatten(1) @ params[-2] + params[-1]

    def forward(self, x: Tensor, way: int, shot: int, labels: Tensor) -> Tensor:
        x, known = x.unflatten(0, (way, -1)), torch.arange(way, device=DEVICE).repeat_interleave(shot)
        support, queries = x[:, :shot].flatten(0, 1), x[:, shot:].flatten(0, 1)
        params = [*self.own, self.out[:, None].repeat(1, way), torch.zeros(way, device=DEVICE, requires_grad=True)]
        for _ in range(5):
            loss = functional.cross_entropy(self.logits(params, support), known)
            params = [
                p - 0.1 * g for p, g in zip(params, torch.autograd.grad(loss, params, create_graph=True), strict=True)
            ]
        scores = self.logits(params, torch.cat([support, queries]), len(support))[len(support) :]
        return functional.cross_entropy(scores, labels)


_MODELS = {"protonet": ProtoNet, "r2d2": R2D2, "relation": Relation, "maml": Maml}


def step(case: str, method: str, tuning: str) -> dict[str, Any]:
    """`tuning` is "stock"; "channels-last", with cuDNN's search and fused Adam; or "compiled" on top of that."""
    arrays, tuned = load(case), tuning != "stock"
    x, shot, (_, way, size) = arrays["x"], int(arrays["shot"]), arrays["rows"].shape
    layout = torch.channels_last if tuned and x.ndim == 4 else torch.contiguous_format
    if x.ndim == 4:
        x = torch.empty(x.permute(0, 3, 1, 2).shape, device=DEVICE, memory_format=layout).copy_(
            x.permute(0, 3, 1, 2) / 255
        )
    elif method != "r2d2":
        x = (x - arrays["encoder/constants/centre"]) / arrays["encoder/constants/spread"]
    torch.backends.cudnn.benchmark = tuned
    model = _MODELS[method](arrays).to(DEVICE, memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=tuned or None)
    forward = torch.compile(model) if tuning == "compiled" else model
    labels = torch.arange(way, device=DEVICE).repeat_interleave(size - shot)

    def one(rows: Tensor) -> Tensor:
        loss = forward(x[rows.ravel()].contiguous(memory_format=layout), way, shot, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    seconds, losses = timed(one, arrays["rows"].long())
    return {"seconds": seconds, "losses": losses[:2]}
