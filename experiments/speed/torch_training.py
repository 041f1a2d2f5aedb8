"""ProtoNet's training step as it is usually written in PyTorch."""

import time
from typing import Any

import numpy as np
import torch
from torch import nn


def conv4(case: str, steps: int, channels_last: bool) -> dict[str, Any]:
    """Train from jfsl's weights on jfsl's episodes. The first two steps are not timed."""
    arrays, layers = np.load(case), []
    for i in range(4):
        kernel = torch.from_numpy(arrays[f"kernel{i}"]).permute(3, 2, 0, 1)
        convolution = nn.Conv2d(kernel.shape[1], 64, 3, padding=1, bias=False)
        convolution.weight.data.copy_(kernel)
        layers += [convolution, nn.BatchNorm2d(64), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    layout = torch.channels_last if channels_last else torch.contiguous_format
    encoder = nn.Sequential(*layers, nn.Flatten()).to(memory_format=layout)
    optimizer = torch.optim.Adam(encoder.parameters(), 1e-3)

    episodes, shot = torch.from_numpy(arrays["rows"]).long(), int(arrays["shot"])
    images = torch.from_numpy(arrays["x"]).permute(0, 3, 1, 2) / 255
    images = torch.empty(images.shape, memory_format=layout).copy_(images)
    _, way, size = episodes.shape
    labels, losses, ends = torch.arange(way).repeat_interleave(size - shot), [], []
    for rows in episodes:
        z = encoder(images[rows.ravel()].contiguous(memory_format=layout)).view(way, size, -1)
        distances = torch.cdist(z[:, shot:].flatten(0, 1), z[:, :shot].mean(1)).square()
        loss = nn.functional.cross_entropy(-distances, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        ends.append(time.perf_counter())
    return {"seconds": (ends[-1] - ends[1]) / steps, "losses": losses[:2]}
