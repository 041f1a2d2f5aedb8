"""Slow NumPy versions of the methods, in float64 and with loops. They share no code with jfsl."""

import numpy as np


def softmax(values):
    weights = np.exp(np.array(values) - max(values))
    return weights / weights.sum()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def squared(a, b):
    return ((a - b) ** 2).sum()


def protonet(support, labels, queries, distance, scale=1):
    means = [support[labels == k].mean(0) for k in range(labels.max() + 1)]
    return np.array([[-scale * distance(query, mean) for mean in means] for query in queries])


def nearest(support, labels, queries, distance):
    classes = [support[labels == k] for k in range(labels.max() + 1)]
    return np.array([[-min(distance(query, x) for x in rows) for rows in classes] for query in queries])


def matching(support, labels, queries, scale):
    attention = np.array([softmax([scale * cosine(query, x) for x in support]) for query in queries])
    return np.log([[weights[labels == k].sum() for k in range(labels.max() + 1)] for weights in attention])


def lstm(params, x, hidden, cell):
    i, f, g, o = (np.r_[x, hidden] @ params["kernel"] + params["bias"]).reshape(4, -1)
    cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(cell), cell


def support_context(params, support):
    result = support.copy()
    for name, order in (("forward", range(len(support))), ("backward", reversed(range(len(support))))):
        hidden = cell = np.zeros(support.shape[1])
        for i in order:
            hidden, cell = lstm(params[name], support[i], hidden, cell)
            result[i] += hidden
    return result


def query_context(params, query, support, steps):
    hidden, cell = query, np.zeros_like(query)
    for _ in range(steps):
        read = sum(weight * x for weight, x in zip(softmax([hidden @ x for x in support]), support, strict=True))
        hidden, cell = lstm(params["read"], np.r_[query, read], hidden, cell)
        hidden = hidden + query
    return hidden


def convolve(image, kernel, padding):
    image = np.pad(image, ((padding, padding), (padding, padding), (0, 0)))
    rows, columns = range(len(image) - 2), range(image.shape[1] - 2)
    return np.array([[np.tensordot(image[i : i + 3, j : j + 3], kernel, 3) for j in columns] for i in rows])


def norm_relu(x, params, stats):
    return np.maximum((x - stats["mean"]) / np.sqrt(stats["var"] + 1e-5) * params["scale"] + params["bias"], 0)


def pool(image):
    rows, columns = range(0, len(image) - 1, 2), range(0, image.shape[1] - 1, 2)
    return np.array([[image[i : i + 2, j : j + 2].max((0, 1)) for j in columns] for i in rows])


def conv4(variables, image, paddings, pools):
    params, stats = variables["params"], variables["batch_stats"]
    for i, padding in enumerate(paddings):
        image = norm_relu(convolve(image, params[f"kernel{i}"], padding), params[f"norm{i}"], stats[f"norm{i}"])
        image = pool(image) if i < pools else image
    return image


def relation(variables, support, labels, queries, padding=None):
    params, stats = variables["params"], variables["batch_stats"]

    def module(x):
        if x.ndim == 1:
            x = norm_relu(x @ params["pair"], params["norm0"], stats["norm0"])
            x = norm_relu(x @ params["dense1"]["kernel"], params["norm1"], stats["norm1"])
        else:
            for kernel, name in ((params["pair"], "norm0"), (params["blocks"]["kernel1"], "norm1")):
                x = pool(norm_relu(convolve(x, kernel, padding), params["blocks"][name], stats["blocks"][name]))
        x = np.maximum(x.ravel() @ params["hidden"]["kernel"] + params["hidden"]["bias"], 0)
        return (x @ params["out"]["kernel"] + params["out"]["bias"])[0]

    sums = [support[labels == k].sum(0) for k in range(labels.max() + 1)]
    return np.array([[module(np.concatenate([total, query], -1)) for total in sums] for query in queries])
