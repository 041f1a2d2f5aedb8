"""ProtoNet on stored features, batched over episodes by hand in PyTorch.

It samples by the top k of random numbers, gathers rows with `embedding`, and scores with one batched product.
"""

import timeit

import numpy as np
import torch
from torch.nn.functional import embedding


@torch.inference_mode()
def batched(
    features: str, way: int, shot: int, query: int, episodes: int, given: str | None = None, batch: int = 32
) -> float:
    """The accuracy on episodes of its own, or on those `given`. Classes must be of one size."""
    arrays = np.load(features)
    x, y = torch.from_numpy(arrays["x"]), torch.from_numpy(arrays["y"])
    by_class, labels = y.argsort().view(len(y.unique()), -1), torch.arange(way).repeat_interleave(query)
    torch.manual_seed(0)

    def sample(count: int) -> torch.Tensor:
        classes = torch.rand(count, len(by_class)).topk(way).indices
        return by_class[classes[..., None], torch.rand(count, way, by_class.shape[1]).topk(shot + query).indices]

    counts = [min(batch, episodes - first) for first in range(0, episodes, batch)]
    right = 0
    for rows in torch.from_numpy(np.load(given)).long().split(batch) if given else map(sample, counts):
        prototypes = embedding(rows[..., :shot], x).mean(2)
        queries = embedding(rows[..., shot:].flatten(1), x)
        scores = torch.baddbmm(prototypes.square().sum(2)[:, None], queries, prototypes.mT, alpha=-2)
        right += int((scores.argmin(2) == labels).sum())
    return right / (episodes * way * query)


def best_batch(features: str, way: int, shot: int, query: int) -> int:
    """The number of episodes to a batch that is fastest on this machine."""

    def seconds(batch: int) -> float:
        return min(timeit.repeat(lambda: batched(features, way, shot, query, 2048, None, batch), repeat=2, number=1))

    return min((8, 16, 32, 64, 128), key=seconds)
