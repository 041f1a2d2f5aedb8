"""Methods on stored features, through easyfsl's own data set, sampler and evaluation loop."""

import math
import random
import time
from collections.abc import Callable

import numpy as np
import torch
from easyfsl import methods
from easyfsl.datasets import FeaturesDataset
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate
from torch import Tensor

from experiments.speed.torch_device import DEVICE

# easyfsl 1.5 passes its sampler's base class an unused argument, which PyTorch no longer takes.
torch.utils.data.Sampler.__init__ = lambda self, data_source=None: None


class LRD2(methods.FewShotClassifier):
    """easyfsl has none. This is the paper's Newton steps, for all classes in one batched solve."""

    def process_support_set(self, features: Tensor, labels: Tensor) -> None:
        y, gram = torch.nn.functional.one_hot(labels).T.float(), features @ features.T
        dual = torch.zeros_like(y)
        for _ in range(5):
            eta = dual @ gram
            mu = eta.sigmoid()
            weights = (mu * (1 - mu)).clamp(1e-6)
            dual = torch.linalg.solve(gram + torch.diag_embed(0.1 / weights), eta + (y - mu) / weights)
        self.weights = dual @ features

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.weights.T


def _evaluation(name: str, features: str, way: int, shot: int, query: int) -> Callable[..., float]:
    """A function that gives the accuracy on so many episodes of its own, or on those `given`."""
    arrays = np.load(features)
    x, labels = arrays["x"], arrays["y"].tolist()
    x = x / x.sum(1, keepdims=True) if name == "PTMAP" else x  # Their square roots then have length one.
    dataset = FeaturesDataset(labels, torch.from_numpy(x), [str(label) for label in sorted(set(labels))])
    sampler = TaskSampler(dataset, n_way=way, n_shot=shot, n_query=query, n_tasks=0)
    method = (LRD2 if name == "LRD2" else getattr(methods, name))().to(DEVICE)

    def accuracy(episodes: int, given: str | None = None) -> float:
        random.seed(0)
        sampler.n_tasks = episodes
        batches = np.load(given).reshape(episodes, -1).tolist() if given else sampler
        loader = torch.utils.data.DataLoader(dataset, batch_sampler=batches, collate_fn=sampler.episodic_collate_fn)
        return evaluate(method, loader, device=DEVICE, use_tqdm=False)

    return accuracy


def _compared(evaluation: Callable[..., float], episodes: int, given: str) -> dict[str, float]:
    """The accuracy on the episodes `given`, and then the rate on its own, with its best number of threads."""
    began, most, rates = time.perf_counter(), torch.get_num_threads(), []
    accuracy = evaluation(episodes, given)
    count = math.ceil(episodes / (time.perf_counter() - began))  # about a second's worth
    for threads in sorted({1, most}):
        torch.set_num_threads(threads)
        began = time.perf_counter()
        evaluation(count)
        rates.append(count / (time.perf_counter() - began))
    return {"accuracy": accuracy, "rate": max(rates)}


def protonet(features: str, way: int, shot: int, query: int, episodes: int, given: str | None = None) -> float:
    """The accuracy on episodes of its own, or on those `given`."""
    return _evaluation("PrototypicalNetworks", features, way, shot, query)(episodes, given)


def iterative(features: str, work: list[tuple[str, int]], episodes: int) -> list[dict[str, float]]:
    """For each method and shot."""
    return [
        _compared(_evaluation(name, features, 5, shot, 15), episodes, f"{features}.5.{shot}.npy") for name, shot in work
    ]


def rates(work: list[tuple[str, int, int, int]]) -> list[dict[str, float]]:
    return [
        _compared(
            _evaluation("PrototypicalNetworks", features, way, shot, 15), -(-500 // way), f"{features}.{way}.{shot}.npy"
        )
        for features, way, shot, _ in work
    ]


def each(features: str, names: list[str], episodes: int) -> list[float]:
    """The accuracies of several methods, at 1 and then 5 shots."""
    return [_evaluation(name, features, 5, shot, 15)(episodes) for shot in (1, 5) for name in names]
