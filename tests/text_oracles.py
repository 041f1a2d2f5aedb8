"""More slow NumPy versions: the solvers, routing, and word attention. Texts are lists of word numbers."""

from collections import Counter

import numpy as np

from tests.oracles import lstm, sigmoid, softmax


def ridge(x, y, penalty):
    return np.linalg.inv(x.T @ x + penalty * np.eye(x.shape[1])) @ x.T @ y


def logistic(x, y, penalty, steps):
    w = np.zeros(x.shape[1])
    for _ in range(steps):
        mu = sigmoid(x @ w)
        hessian = x.T @ np.diag(mu * (1 - mu)) @ x + penalty * np.eye(len(w))
        w = w - np.linalg.inv(hessian) @ (x.T @ (mu - y) + penalty * w)
    return w


def squash(x):
    return (x @ x) / (1 + x @ x) * x / np.linalg.norm(x)


def route(votes, iterations, finish=lambda c: c):
    agreement = np.zeros(len(votes))
    for _ in range(iterations):
        vector = finish(sum(d * vote for d, vote in zip(softmax(agreement), votes, strict=True)))
        agreement += [vote @ vector for vote in votes]
    return vector


def dr_proto(support, labels, queries, matrix, shift, cross, iterations, scale):
    def score(query, k):
        v = squash(query @ matrix + shift)
        votes = [cross(squash(z @ matrix + shift), v) for z in support[labels == k]]
        return -scale * np.linalg.norm(v - route(votes, iterations))

    return np.array([[score(query, k) for k in range(labels.max() + 1)] for query in queries])


def induction(params, support, labels, queries):
    def score(query, k):
        c = route([squash(z @ params["transform"] + params["shift"]) for z in support[labels == k]], 3, squash)
        slices = [max(c @ params["tensor"][:, m] @ query, 0) for m in range(len(params["out"]))]
        return slices @ params["out"] + params["bias"]

    return np.array([[score(query, k) for k in range(labels.max() + 1)] for query in queries])


def softmax_steps(x, y, weights, rate, steps, momentum=0.0):
    """Gradient descent on the mean cross-entropy of x @ weights."""
    velocity = 0
    for _ in range(steps):
        velocity = momentum * velocity + x.T @ (np.array([softmax(row) for row in x @ weights]) - y) / len(x)
        weights = weights - rate * velocity
    return weights


def bilstm(params, inputs):
    """The states `[L, 2, d]`."""
    states = np.zeros((len(inputs), 2, params["bias"].shape[1] // 4))
    for side, order in enumerate((range(len(inputs)), reversed(range(len(inputs))))):
        hidden = cell = np.zeros(states.shape[2])
        for i in order:
            hidden, cell = lstm({name: values[side] for name, values in params.items()}, inputs[i], hidden, cell)
            states[i, side] = hidden
    return states


def positions(tables, length, entities):
    def distance(i, first, after):
        return np.clip(i - first if i < first else i - after + 1 if i >= after else 0, -40, 40)

    spans = list(enumerate(np.reshape(entities, (2, 2))))
    return np.array([np.concatenate([tables[e][distance(i, *span) + 40] for e, span in spans]) for i in range(length)])


def attend(params, text, vectors, statistics):
    logits = (bilstm(params["lstm"], [[each(w) for each in statistics] for w in text]) * params["out"]).sum((1, 2))
    return softmax(logits) @ vectors[text]


def rarity(pool, epsilon):
    """Stretched as the LSTM gets it."""
    counts = Counter(w for text in pool for w in text)
    return lambda w: 4 * epsilon / (epsilon + counts[w] / counts.total()) - 3


def ridge_statistic(texts, labels, vectors):
    weights = ridge(np.array([vectors[text].mean(0) for text in texts]), np.eye(labels.max() + 1)[labels], 1)
    return lambda w: np.abs(vectors[w] @ weights).max()


def topic_statistic(texts, labels, beta=0.1, gamma=0.1):
    """The logarithm of t(w), with one topic for each class."""
    way, distinct = labels.max() + 1, {w for text in texts for w in text}
    counts = [Counter(w for text, y in zip(texts, labels, strict=True) if y == k for w in text) for k in range(way)]

    def statistic(w):
        joint = np.zeros(way)
        for topic, own in enumerate(counts):
            phi = (own[w] + beta) / (own.total() + len(distinct) * beta)
            joint += phi * (own.total() * np.eye(way)[topic] + gamma) / (own.total() + way * gamma)
        p = joint / joint.sum() if w in distinct else np.full(way, 1 / way)
        return np.log(1 / (0.1 - p @ np.log(p)))

    return statistic
