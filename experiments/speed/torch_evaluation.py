"""ProtoNet on stored features, batched over episodes by hand in PyTorch."""

import numpy as np
import torch

BATCH = 32


@torch.inference_mode()
def batched(features: str, way: int, shot: int, query: int, episodes: int, given: str | None = None) -> float:
    """The accuracy on episodes of its own, or on those `given`. Classes must be of one size."""
    arrays = np.load(features)
    x, y = torch.from_numpy(arrays["x"]), torch.from_numpy(arrays["y"])
    by_class, labels = y.argsort().view(len(y.unique()), -1), torch.arange(way).repeat_interleave(query)
    torch.manual_seed(0)

    def sample(count: int) -> torch.Tensor:
        classes = torch.rand(count, len(by_class)).topk(way).indices
        return by_class[classes[..., None], torch.rand(count, way, by_class.shape[1]).topk(shot + query).indices]

    counts = [min(BATCH, episodes - first) for first in range(0, episodes, BATCH)]
    right = 0
    for rows in torch.from_numpy(np.load(given)).long().split(BATCH) if given else map(sample, counts):
        prototypes = x[rows[..., :shot]].mean(2)
        right += int((torch.cdist(x[rows[..., shot:].flatten(1)], prototypes).argmin(2) == labels).sum())
    return right / (episodes * way * query)
