"""Write references.json with sentence-transformers and transformers, from the extra `bench`.

python -m tests.pretrained.make_references
"""

import json
import tempfile
from pathlib import Path

from tests import tiny

REFERENCES = Path(__file__).with_name("references.json")
PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "facebook/dinov2-small",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "google-bert/bert-base-chinese",
    "intfloat/e5-small-v2",
    "FacebookAI/xlm-roberta-base",
]
TEXTS = [
    "Where is my new card?",
    "Où est ma carte ? 😀",
    "物流很快, iPhone 15 下午就到了。",
    "",
    "So it goes on and on. " * 14,
]
KEPT = 16  # values of each vector


def reference(name, texts):
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import AutoImageProcessor, AutoModel

    if "dinov2" in name:
        inputs = AutoImageProcessor.from_pretrained(name, backend="pil")(tiny.pictures(), return_tensors="pt")
        with torch.no_grad():
            vectors = AutoModel.from_pretrained(name)(**inputs).pooler_output.numpy()
    else:
        vectors = SentenceTransformer(name, device="cpu").encode(texts, prompt="query: " if "/e5-" in name else None)
    return [[float(f"{value:.6g}") for value in row[:KEPT]] for row in vectors]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found = {name: reference(str(make(Path(folder, name))), tiny.TEXTS) for name, make in tiny.MODELS.items()}
    found |= {name: reference(name, TEXTS) for name in PUBLISHED}
    REFERENCES.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(rows)}' for name, rows in found.items()) + "\n}\n")
