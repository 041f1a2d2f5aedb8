"""A text model with its own tokeniser, prompt, length limit and pooling."""

import bisect
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jfsl import engine
from jfsl.errors import InputError
from jfsl.pretrained._base import Examples, Pretrained
from jfsl.pretrained._bert import Bert, Pooling, Tokens
from jfsl.pretrained._hub import CONFIG, MODULES, TOKENIZER, WEIGHTS, Snapshot
from jfsl.pretrained._tokens import TEXTS_PER_ROW, Window, Windows, as_tokens, lone_lengths, pack
from jfsl.pretrained._weights import Params, Tensors, check_setting, shape_of

_TOKENS_PER_BATCH = {"cpu": 768}  # Small enough for the activations to stay in the cache.
_FEW_TOKENS = 4096  # So many are done row by row before a program for whole batches would be compiled.
_MODES = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_ACTIVATIONS = {"torch.nn.modules.activation.Tanh": True, "torch.nn.modules.linear.Identity": False}
# E5 names its prompt only in its model card, which asks for this one wherever vectors serve as features.
_E5 = re.compile(r"(^|[/_-])e5-(small|base|large)(?!.*instruct)[^/\\]*$", re.IGNORECASE)


def _merge(vectors: Any, sizes: Any) -> Any:
    """The mean of a text's windows `[W, d]`, weighted by their sizes `[W]`, and as long as they are on average."""
    shares = sizes / sizes.sum()
    mean = (shares[:, None] * vectors).sum(0)
    return mean * (shares * ((vectors**2).sum(1) + 1e-24) ** 0.5).sum() / ((mean**2).sum() + 1e-24) ** 0.5


class TextModel(Pretrained):
    takes, chunk = "texts", 1024

    def __init__(self, snapshot: Snapshot, precision: str) -> None:
        super().__init__(snapshot, precision)
        config, sentence = snapshot.settings(CONFIG), snapshot.settings("sentence_bert_config.json", {})
        check_setting(self.name, config, "position_embedding_type", ("absolute", None))
        check_setting(self.name, config, "is_decoder", (False,))
        if not (snapshot.folder / TOKENIZER).is_file():
            raise InputError(
                f"{self.name} has no {TOKENIZER}. Write one with transformers: "
                "AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)."
            )
        # All but BERT number their positions from after the padding token's id.
        unused = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
        positions = config["max_position_embeddings"] - unused
        own_limit = snapshot.settings("tokenizer_config.json", {}).get("model_max_length")
        self.limit = int(min(sentence.get("max_seq_length") or own_limit or positions, positions))
        self.lower, self.prompt = bool(sentence.get("do_lower_case")), self._prompt()
        self.projections: list[str] = []
        self._ready: set[Bert] = set()  # the modules that are compiled for a lone text of any length
        shape = shape_of(self.name, config, config["intermediate_size"], precision=precision)
        self.module = Bert(shape, config["vocab_size"], positions, config["model_type"] == "mpnet", self._pooling())
        self.width = [shape.width, *(width for width, _ in self.module.pooling.projections)][-1]

    def _prompt(self) -> str:
        settings = self.snapshot.settings("config_sentence_transformers.json", {})
        prompts = settings.get("prompts") or {}
        stated = prompts.get(settings.get("default_prompt_name")) or prompts.get("classification")
        return stated or ("query: " if _E5.search(self.name) else "")

    def _pooling(self) -> Pooling:
        """The steps that follow the transformer. A model that lists none takes the mean of its tokens."""
        pooling = Pooling()
        for step in self.snapshot.settings(MODULES, []):
            kind = {"module": step["type"].rpartition(".")[2]}
            check_setting(self.name, kind, "module", ("Transformer", "Pooling", "Dense", "Normalize"))
            if kind["module"] in ("Pooling", "Dense") and not re.fullmatch(r"\w+", step["path"]):
                raise InputError(f"{self.name}: modules.json names {step['path']!r}, which is not one of its folders.")
            if kind["module"] == "Pooling":
                config = self.snapshot.settings(f"{step['path']}/{CONFIG}")
                flags = [key.removeprefix("pooling_mode_") for key in config if config[key] is True]
                modes = "+".join(_MODES.get(flag, flag) for flag in flags if flag != "include_prompt")
                mode = check_setting(self.name, {"pooling_mode": modes} | config, "pooling_mode", _MODES.values())
                skip = self._windows.opening if self.prompt and not config.get("include_prompt", True) else 0
                pooling = Pooling(mode, skip)
            elif kind["module"] == "Dense":
                config = self.snapshot.settings(f"{step['path']}/{CONFIG}")
                squash = _ACTIVATIONS[check_setting(self.name, config, "activation_function", _ACTIVATIONS)]
                layers = (*pooling.projections, (config["out_features"], squash))
                pooling = dataclasses.replace(pooling, projections=layers)
                self.projections.append(step["path"])
            elif kind["module"] == "Normalize":
                pooling = dataclasses.replace(pooling, normalise=True)
        return pooling

    @functools.cached_property
    def _windows(self) -> Windows:
        try:
            return Windows(self.snapshot.folder / TOKENIZER, self.limit, self.prompt, self.lower)
        except Exception as error:  # tokenizers raises plain exceptions.
            raise self.snapshot.damaged(TOKENIZER, error) from None

    def _convert(self) -> Params:
        folder = self.snapshot.folder
        layers = (Tensors(folder / path / WEIGHTS).dense("linear") for path in self.projections)
        return self.module.convert(Tensors(folder / WEIGHTS)) | {f"projection{i}": p for i, p in enumerate(layers)}

    def _sample(self) -> Tokens:
        return as_tokens([[0]], [[0]], 1)

    def _content(self, example: str) -> bytes:
        return example.encode()

    def inputs(self, examples: Examples) -> Tokens:
        """Tokens `[n, windows, length]`, padded to the longest text."""
        texts = self._windows(list(examples))
        most = max(map(len, texts))
        windows = [window for text in texts for window in (*text, *[[]] * (most - len(text)))]
        tokens = as_tokens(windows, [[i] for i in range(len(windows))], max(map(len, windows)))
        return jax.tree.map(lambda leaf: leaf.reshape(len(texts), most, -1), tokens)

    def apply(self, params: Params, inputs: Tokens) -> Float[Array, "n d"]:
        rows = jax.tree.map(lambda leaf: leaf.reshape(-1, leaf.shape[2]), inputs)
        vectors = self.module.apply({"params": params}, rows).reshape(*inputs.ids.shape[:2], -1)
        return jax.vmap(_merge)(vectors, (inputs.slots >= 0).sum(2))

    def _by_layer(self, module: Bert, tokens: Tokens, layers: int) -> np.ndarray:
        """The module's output, from three small programs. One for all layers would take as many times as long to
        compile as there are layers, which matters more than its speed where there are few rows.
        """
        ends = {name: part for name, part in self._frozen.items() if not name.startswith("block")}
        x, bias = engine.applied(module, "begin", ends, tokens)
        for i in range(layers):
            x = engine.applied(module, "layer", {"block0": self._frozen[f"block{i}"]}, x, bias)
        return np.asarray(engine.applied(module, "pool", ends, x, tokens))

    def _rows(self, module: Bert, windows: Sequence[Window], lone: bool) -> Iterator[tuple[list[int], np.ndarray]]:
        """For each row of packed windows, their numbers and the module's output.

        A `lone` text is likely a query that others will follow, so the first compiles what any of them may need.
        """
        sizes, lengths = [len(window) for window in windows], lone_lengths(self.limit)
        if lone and module not in self._ready:
            for length in lengths:
                self._by_layer(module, as_tokens([], [[]], length), layers=1)
            self._ready.add(module)
        if lone or sum(sizes) <= _FEW_TOKENS:
            alone = (([[i]], lengths[bisect.bisect_left(lengths, size)]) for i, size in enumerate(sizes))
            for rows, length in alone if lone else pack(sizes, 0):
                yield rows[0], self._by_layer(module, as_tokens(windows, rows, length), module.shape.layers)[0]
            return
        layout = list(pack(sizes, _TOKENS_PER_BATCH.get(jax.default_backend(), 2**14)))
        batches = (as_tokens(windows, rows, length) for rows, length in layout)
        for (rows, _), output in zip(layout, engine.embed_batches(module, self._frozen, batches), strict=True):
            yield from zip(rows, output, strict=True)

    def _encode(self, examples: Examples) -> Float[np.ndarray, "n d"]:
        texts = self._windows(list(examples))
        windows = [window for text in texts for window in text]
        sizes = [len(window) for window in windows]
        vectors = np.empty((len(windows), self.width), np.float32)
        for numbers, row in self._rows(self.module.clone(texts=TEXTS_PER_ROW), windows, len(texts) == 1):
            vectors[numbers] = row[: len(numbers)]
        spans = itertools.pairwise(itertools.accumulate(map(len, texts), initial=0))
        merged = [vectors[a] if b == a + 1 else _merge(vectors[a:b], np.array(sizes[a:b])) for a, b in spans]
        return np.array(merged, np.float32)
