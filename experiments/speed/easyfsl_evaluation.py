"""ProtoNet on stored features, through easyfsl's own data set, sampler and evaluation loop."""

import random

import numpy as np
import torch
from easyfsl.datasets import FeaturesDataset
from easyfsl.methods import PrototypicalNetworks
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate

# easyfsl 1.5 passes its sampler's base class an unused argument, which PyTorch no longer takes.
torch.utils.data.Sampler.__init__ = lambda self, data_source=None: None


def protonet(features: str, way: int, shot: int, query: int, episodes: int, given: str | None = None) -> float:
    """The accuracy on episodes of its own, or on those `given`."""
    arrays = np.load(features)
    labels = arrays["y"].tolist()
    dataset = FeaturesDataset(labels, torch.from_numpy(arrays["x"]), [str(label) for label in sorted(set(labels))])
    random.seed(0)
    sampler = TaskSampler(dataset, n_way=way, n_shot=shot, n_query=query, n_tasks=episodes)
    batches = np.load(given).reshape(episodes, -1).tolist() if given else sampler
    loader = torch.utils.data.DataLoader(dataset, batch_sampler=batches, collate_fn=sampler.episodic_collate_fn)
    return evaluate(PrototypicalNetworks(), loader, device="cpu", use_tqdm=False)
