"""A tutorial that downloads nothing: a Prototypical network for Chinese film reviews, in four steps.

python -m experiments.film_reviews
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from jfsl import episodes, heads
from jfsl.data import words_of

# ruff: noqa: RUF001
REVIEWS = {
    "好评": [
        "剧情精彩，演员的表演非常感人",
        "画面优美，配乐动听，值得一看",
        "节奏紧凑，结局感人，强烈推荐",
        "演技出色，故事温暖，我很喜欢",
        "特效震撼，剧情精彩，值得推荐",
        "台词幽默，人物真实，非常好看",
        "导演用心，画面震撼，全家都喜欢",
        "故事好看，配乐优美，演员出色",
    ],
    "差评": [
        "剧情无聊，演员的表演非常尴尬",
        "画面粗糙，配乐难听，浪费时间",
        "节奏拖沓，结局混乱，让人失望",
        "演技糟糕，故事老套，我很后悔",
        "特效廉价，剧情混乱，浪费票钱",
        "台词尴尬，人物空洞，非常难看",
        "导演敷衍，画面难看，全家都失望",
        "故事无聊，节奏拖沓，演员糟糕",
    ],
}
UNSEEN = {
    "这部片子的故事很感人，推荐大家去看": "好评",
    "看了半小时就后悔，实在太无聊": "差评",
    "主角演技出色，结局也很精彩": "好评",
    "特效粗糙，台词老套，很失望": "差评",
    "画面真的震撼，孩子特别喜欢": "好评",
    "情节拖沓又尴尬，纯属浪费": "差评",
}
CLASSES = list(REVIEWS)
TEXTS = [text for texts in REVIEWS.values() for text in texts]
LABELS = np.array([CLASSES.index(name) for name, texts in REVIEWS.items() for _ in texts])


def bag(texts: list[str]) -> Float[Array, "texts words"]:
    """1. jieba cuts each review into words, and the training reviews' words are counted."""
    vocabulary = sorted({word for text in TEXTS for word in words_of(text)})
    return jnp.array([[words.count(word) for word in vocabulary] for words in map(words_of, texts)], float)


def scores(matrix: Array, support: Array, targets: Float[Array, "S N"], queries: Array) -> Float[Array, "Q N"]:
    """2. One linear layer, a prototype for each class, and the cosine.

    Prototype k comes from the examples whose label is k, wherever they stand. Numbering the prototypes by their order
    in the support would train every query towards the wrong one. Cosines need a factor to make a confident softmax.
    """
    return 10 * heads.cosine_similarities(queries @ matrix, heads.prototypes(support @ matrix, targets))


def train(key: PRNGKeyArray, steps: int = 200) -> Float[Array, "words 32"]:
    """3. Each step draws two examples and four queries of each class."""
    x, task, index = bag(TEXTS), episodes.classification(way=2, shot=2, query=4), episodes.class_index(LABELS)
    optimizer = optax.adam(1e-2)

    def loss(matrix: Array, key: PRNGKeyArray) -> Array:
        support, query, targets = episodes.gather(task.sample(key, index), x)
        return heads.cross_entropy(scores(matrix, support.features, support.targets, query.features), targets)

    def step(carry: tuple[Array, optax.OptState], key: PRNGKeyArray) -> tuple[tuple[Array, optax.OptState], None]:
        updates, state = optimizer.update(jax.grad(loss)(carry[0], key), carry[1])
        return (optax.apply_updates(carry[0], updates), state), None

    keys = jax.random.split(key, steps + 1)
    matrix = 0.02 * jax.random.normal(keys[0], (x.shape[1], 32))
    return jax.lax.scan(step, (matrix, optimizer.init(matrix)), keys[1:])[0][0]


def classify(matrix: Array, texts: list[str]) -> list[str]:
    """4. All training reviews are the support for new ones."""
    return [CLASSES[k] for k in scores(matrix, bag(TEXTS), jax.nn.one_hot(LABELS, 2), bag(texts)).argmax(1)]


if __name__ == "__main__":
    answers = classify(train(jax.random.key(0)), list(UNSEEN))
    for answer, (text, label) in zip(answers, UNSEEN.items(), strict=True):
        print(answer, "(right)" if answer == label else "(wrong)", text)
