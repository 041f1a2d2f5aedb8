"""A sentence model under ONNX Runtime, on a GPU if the installed build has one."""

import json
import time
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from transformers import PreTrainedTokenizerFast

_BATCH = 32


def embed(name: str, examples: str, precision: str, out: str) -> float:
    """The seconds for all texts, after half have warmed the model up. Texts of about one length share a batch."""
    items = json.loads(Path(examples).read_text())
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=hf_hub_download(name, "tokenizer.json"), pad_token="[PAD]")
    providers = [each for each in onnxruntime.get_available_providers() if each.startswith(("CUDA", "CPU"))]
    session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"), providers=providers)

    def encode(texts: list[str]) -> np.ndarray:
        ids = tokenizer(texts, truncation=True, max_length=256)["input_ids"]
        order, parts = np.argsort([len(each) for each in ids]), []
        for first in range(0, len(ids), _BATCH):
            batch = dict(
                tokenizer.pad({"input_ids": [ids[i] for i in order[first : first + _BATCH]]}, return_tensors="np")
            )
            states = session.run(None, batch | {"token_type_ids": np.zeros_like(batch["input_ids"])})[0]
            parts.append(states.mean(1, where=batch["attention_mask"][..., None] > 0))
        return np.concatenate(parts)[np.argsort(order)]

    encode(items[::2])
    began = time.perf_counter()
    np.save(out, encode(items))
    return time.perf_counter() - began
