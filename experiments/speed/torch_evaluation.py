"""ProtoNet on stored features, batched over episodes by hand in PyTorch.

It samples by the top k of random numbers, gathers rows with `embedding`, and scores with one batched product.
"""

import functools
import time

import numpy as np
import torch
from torch.nn.functional import embedding

from experiments.speed.torch_device import DEVICE, load


@functools.lru_cache(maxsize=1)
def _loaded(features: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The features, and each class's rows."""
    x, y = load(features).values()
    return x, y.argsort().view(len(y.unique()), -1)


@torch.inference_mode()
def batched(
    features: str, way: int, shot: int, query: int, episodes: int, given: str | None = None, batch: int = 32
) -> float:
    """The accuracy on episodes of its own, or on those `given`. Classes must be of one size."""
    x, by_class = _loaded(features)
    labels = torch.arange(way, device=DEVICE).repeat_interleave(query)
    torch.manual_seed(0)

    def sample(count: int) -> torch.Tensor:
        classes = torch.rand(count, len(by_class), device=DEVICE).topk(way).indices
        places = torch.rand(count, way, by_class.shape[1], device=DEVICE).topk(shot + query).indices
        return by_class[classes[..., None], places]

    counts = [min(batch, episodes - first) for first in range(0, episodes, batch)]
    right = 0
    for rows in torch.from_numpy(np.load(given)).to(DEVICE).long().split(batch) if given else map(sample, counts):
        prototypes = embedding(rows[..., :shot], x).mean(2)
        queries = embedding(rows[..., shot:].flatten(1), x)
        scores = torch.baddbmm(prototypes.square().sum(2)[:, None], queries, prototypes.mT, alpha=-2)
        right += (scores.argmin(2) == labels).sum()
    return int(right) / (episodes * way * query)


def best_batch(features: str, way: int, shot: int, query: int, episodes: int = 20_000) -> tuple[float, int]:
    """The episodes a second, and the number of them to a batch that is fastest on this machine."""
    values = way * query * max(way, _loaded(features)[0].shape[1])
    sizes = {max(1, 2**power // values) for power in ((17, 18, 19, 20, 21, 22) if DEVICE == "cpu" else (26, 28, 30))}

    def rate(batch: int) -> float:
        count = batch * max(2, episodes // (20 * batch))
        for each in (batch, count):
            began = time.perf_counter()
            batched(features, way, shot, query, each, None, batch)
        return count / (time.perf_counter() - began)

    return max((rate(batch), batch) for batch in sizes)


def rates(work: list[tuple[str, int, int, int]]) -> list[dict[str, float]]:
    """For each case, the accuracy on jfsl's episodes, and the best rate on its own."""
    return [
        {
            "accuracy": batched(features, way, shot, 15, -(-500 // way), f"{features}.{way}.{shot}.npy"),
            "rate": best_batch(features, way, shot, 15, episodes)[0],
        }
        for features, way, shot, episodes in work
    ]
