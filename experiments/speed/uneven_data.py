"""Large supports whose class sizes fall evenly, on a logarithmic scale, from the commonest to a hundredth of it."""

import itertools

import numpy as np

RATIO = 100
Part = tuple[np.ndarray, np.ndarray]


def sizes(count: int, classes: int) -> np.ndarray:
    shares = np.geomspace(RATIO, 1, classes)
    rounded = np.round(count * shares / shares.sum()).astype(int)
    rounded[0] += count - rounded.sum()
    return rounded


def gaussians(count: int, width: int, classes: int, seed: int) -> tuple[Part, Part]:
    """The support, and 10,000 queries in equal shares. All classes have one covariance, whose spectrum falls as an
    embedding's does. The best boundaries are therefore flat, which suits logistic regression, and even more the
    discriminant analysis that jfsl uses at this size.
    """
    rng = np.random.default_rng(seed)
    spreads = np.arange(1, width + 1, dtype=np.float32) ** -0.5
    directions = rng.standard_normal((classes, width), np.float32) * spreads**0.5
    centres = (2.5 + np.log(classes) / 3) * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    turn = np.linalg.qr(rng.standard_normal((width, width), np.float32))[0] * spreads[:, None]

    def part(y: np.ndarray) -> Part:
        return (centres[y] + rng.standard_normal((len(y), width), np.float32)) @ turn, y

    y = rng.permutation(np.repeat(np.arange(classes), sizes(count, classes)))
    return part(y), part(np.arange(10_000) % classes)


def posts(count: int, seed: int) -> tuple[Part, Part]:
    """Pairs of unquoted lines from 20 Newsgroups, as character n-grams. No post is on both sides."""
    from jfsl.data import load_data, ngram_vectors

    rng, data = np.random.default_rng(seed), load_data("20news")
    pools: list[list[dict[str, None]]] = [[{} for _ in data.classes] for _ in range(2)]
    for text, label, asked in zip(data.x, data.y, rng.random(len(data)) < 0.15, strict=True):
        lines = [line for line in text.splitlines() if len(line) > 40 and line[0].isalpha()]
        pools[int(asked)][label].update(dict.fromkeys(map(" ".join, itertools.pairwise(lines))))
    order = np.argsort([-len(pool) for pool in pools[0]], kind="stable")

    def part(pool: list[dict[str, None]], wanted: np.ndarray) -> Part:
        chosen = [rng.permutation(np.array([*pool[k]], object))[:size] for k, size in zip(order, wanted, strict=True)]
        return ngram_vectors(np.concatenate(chosen)), np.repeat(np.arange(len(order)), [*map(len, chosen)])

    return part(pools[0], sizes(count, len(order))), part(pools[1], np.full(len(order), 300))


def judged(answers: np.ndarray, case: dict[str, np.ndarray]) -> dict[str, float]:
    """The mean recall of the rarest quarter of the classes and of all, and the accuracy at the support's shares."""
    each = np.bincount(case["answers"], answers == case["answers"]) / np.bincount(case["answers"])
    accuracy = np.average(each, weights=np.bincount(case["y"]))
    return {"rare": each[-max(len(each) // 4, 1) :].mean(), "recall": each.mean(), "accuracy": accuracy}
