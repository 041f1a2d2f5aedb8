"""Small inputs that several test files share."""

import csv

import jax
import numpy as np

QUICK = {
    "way": 3,
    "shot": 2,
    "query": 3,
    "episodes": 120,
    "validate_every": 40,
    "val_episodes": 20,
    "test_episodes": 50,
    "learning_rate": 1e-2,
    "options": {"encoder.hidden": 32, "encoder.layers": 1, "encoder.width": 8},
    "progress": False,
}


def vectors(classes=30, size=12, seed=0):
    """Three features tell the classes apart and five loud ones do not, so an encoder has something to learn."""
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(classes), size)
    signal = rng.normal(size=(classes, 3))[y] + 0.15 * rng.normal(size=(len(y), 3))
    x = np.concatenate([signal, 5 * rng.normal(size=(len(y), 5))], 1)
    return x.astype(np.float32), np.array([f"c{label:02}" for label in y])


def assert_identical(a, b):
    assert jax.tree.structure(a) == jax.tree.structure(b)
    jax.tree.map(np.testing.assert_array_equal, a, b)


def assert_close(a, b, tolerance=1e-4):
    """Leaf by leaf, relative to the leaf's largest value."""

    def check(actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-2))

    jax.tree.map(check, a, b)


def scrambled(shapes, seed=0):
    """Variables in which no default hides a mistake: scales of both signs, biases and running moments."""
    rng = np.random.default_rng(seed)

    def leaf(path, like):
        values = rng.normal(size=like.shape) / np.sqrt(np.prod(like.shape[:-1]))
        return (np.abs(values) + 0.5 if "var" in str(path[-1]) else values).astype(np.float32)

    return jax.tree.map_with_path(leaf, shapes)


TOPICS = {
    "billing": ("invoice", "refund", "payment", "charged", "receipt"),
    "weather": ("raining", "sunshine", "forecast", "thunder", "snowfall"),
    "sport": ("football", "goalkeeper", "referee", "stadium", "league"),
}


def tickets(size=8, seed=0, topics=TOPICS):
    """Short texts with three words of their class and one of none. No two are the same."""
    rng, rows = np.random.default_rng(seed), []
    for label, words in topics.items():
        rows += [(f"the {' '.join(rng.choice(words, 3, replace=False))} is n{seed}x{i}", label) for i in range(size)]
    return [text for text, _ in rows], [label for _, label in rows]


def write_csv(path, encoding="utf-8", delimiter=",", **columns):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([columns, *zip(*columns.values(), strict=True)])
    return path
