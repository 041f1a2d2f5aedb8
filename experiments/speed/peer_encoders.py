"""sentence-transformers, transformers and SetFit, as their documentation uses them."""

import json
import time
from pathlib import Path

import numpy as np
import torch

from experiments.speed.torch_device import DEVICE


def embed(name: str, examples: str, precision: str, out: str) -> float:
    """The seconds for all examples, after half have warmed the model up. jfsl has downloaded it."""
    items, dtype = json.loads(Path(examples).read_text()), getattr(torch, precision)
    if "dinov2" in name:
        from PIL import Image
        from transformers import AutoImageProcessor, AutoModel

        processor = AutoImageProcessor.from_pretrained(name, local_files_only=True)
        network = AutoModel.from_pretrained(name, local_files_only=True).to(DEVICE, dtype)

        @torch.inference_mode()
        def encode(paths: list[str]) -> np.ndarray:
            batches = ([Image.open(path) for path in paths[i : i + 8]] for i in range(0, len(paths), 8))
            pixels = (processor(images, return_tensors="pt").pixel_values.to(DEVICE, dtype) for images in batches)
            return torch.cat([network(each).pooler_output for each in pixels]).float().cpu().numpy()
    else:
        from sentence_transformers import SentenceTransformer

        encode = SentenceTransformer(name, device=DEVICE, local_files_only=True).to(dtype).encode
    encode(items[::2])
    began = time.perf_counter()
    np.save(out, encode(items))
    return time.perf_counter() - began


def setfit(name: str, support: str, queries: str, folder: str) -> dict[str, float]:
    """One epoch of 20 pairs of each kind for each example, in batches of 16: the recipe of SetFit's paper."""
    import contextlib
    import sys

    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    train, test = Dataset.from_csv(support), Dataset.from_csv(queries)
    with contextlib.redirect_stdout(sys.stderr):
        began, model = time.perf_counter(), SetFitModel.from_pretrained(name)
        settings = TrainingArguments(folder, batch_size=16, num_iterations=20, save_strategy="no", report_to="none")
        Trainer(model, settings, train).train()
        seconds = time.perf_counter() - began
    right = np.array(model.predict(list(test["text"]))) == np.array(list(test["label"]))
    return {"seconds": seconds, "accuracy": float(right.mean())}
