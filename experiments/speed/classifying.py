"""Embedding, fitting and predicting. It reads the named sets `banking77` and `cub`, and downloads the models."""

import csv
import json
import statistics
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.limits import matmul_limit
from experiments.speed.process import call, measure
from jfsl.data import Dataset, load_data
from jfsl.registry import PRETRAINED

NO_CACHE = {"JFSL_CACHE_MB": "0"}
_ONNX = {"minilm": "Xenova/all-MiniLM-L6-v2"}  # The same weights, exported.


def _rate(side: str, name: str, file: Path, precision: str, reference: Path) -> float:
    """Examples a second. The first side's vectors become the `reference`, which all later ones must match."""
    out = reference.with_name("vectors.npy") if reference.exists() else reference
    seconds = call(side, name, file, precision, out, environment=NO_CACHE).output
    a, b = (z / np.linalg.norm(z, axis=1, keepdims=True) for z in (np.load(reference), np.load(out)))
    if (least := (a * b).sum(1).min()) < (0.9999 if precision == "float32" else 0.995):
        raise SystemExit(f"A vector of {name} from {side} has a cosine of only {least} with jfsl's.")
    return len(a) / seconds


def embedding_rows(folder: Path, work: str, encoder: str, examples: list[str], turns: int) -> list[list[str]]:
    """One for float32, and one for bfloat16 where that is jfsl's default. The peers' is always float32."""
    name, file, reference = PRETRAINED[encoder].name, folder / "examples.json", folder / f"{work}.npy"
    file.write_text(json.dumps(examples))
    facts, rows, usual = call("jfsl_serving:operations", name, file).output, [], 0.0
    for precision in dict.fromkeys(("float32", facts["precision"])):
        sides = [("jfsl_side:embed", name), ("peer_encoders:embed", name)]
        sides += [("peer_onnx:embed", _ONNX[encoder])] if encoder in _ONNX and precision == "float32" else []
        rates = [[_rate(*side, file, precision, reference) for side in sides] for _ in range(turns)]
        ours, theirs, *onnx = map(statistics.median, zip(*rates, strict=True))
        usual, share = usual or theirs, ours / len(examples) * facts["operations"] / matmul_limit(precision)
        cells = f"{ours:.1f}", f"{theirs:.1f}", "".join(f"{rate:.1f}" for rate in onnx), f"{ours / usual:.2f}x"
        rows.append([f"`{encoder}`, {len(examples):,} {work}", precision, *cells, f"{share:.0%}"])
    return rows


def embedding(folder: Path, full: bool) -> str:
    texts = load_data("banking77").part("test").x.tolist()
    photos = [str(path) for path in load_data("cub", decode=False).x[:: 80 if full else 500]]
    work = [("short texts", "minilm", texts if full else texts[::3]), ("photos", "dinov2", photos)]
    if full:
        paragraphs = [" ".join(texts[i::308])[:700] for i in range(308)]
        work += [("paragraphs", "minilm", paragraphs), ("sentences", "mpnet", texts[::5])]
    rows = [row for each in work for row in embedding_rows(folder, *each, turns=3 if full else 1)]
    header = ["Examples a second", "Precision", "jfsl", "PyTorch", "ONNX Runtime", "Against PyTorch in float32"]
    return markdown([*header, "Of the limit"], rows)


def write_table(path: Path, dataset: Dataset) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(dataset.x, dataset.labels, strict=True)])
    return path


def fitting(folder: Path, full: bool) -> str:
    """The quick budget has 10 of BANKING77's classes."""
    whole = load_data("banking77")
    whole = whole if full else whole.select(whole.classes[:10])
    support, queries = (
        write_table(folder / "s.csv", whole.part("train").draw(5, 0)),
        write_table(folder / "q.csv", whole.part("test")),
    )
    peer = call("peer_encoders:setfit", PRETRAINED["minilm"].name, support, queries, folder / "setfit")
    rows = [
        ["SetFit, loading and training", f"{peer.output['seconds']:.1f} s", "", f"{100 * peer.output['accuracy']:.1f}"]
    ]
    environment = NO_CACHE | {"JAX_COMPILATION_CACHE_DIR": str(folder / "compiled")}
    for run in ("first run", "later run"):
        ours = measure("jfsl", "fit", support, "--out", folder / run, "--json", environment=environment).seconds
        card = measure("jfsl", "evaluate", queries, "--model", folder / run, "--json", environment=NO_CACHE).output
        ratio, accuracy = peer.output["seconds"] / ours, card["results"][0]["accuracy"]
        rows.append([f"`jfsl fit`, whole process, {run}", f"{ours:.1f} s", f"{ratio:.0f}x", f"{100 * accuracy:.1f}"])
    return markdown([f"{len(whole.present)} classes, 5-shot", "Time", "Ratio", "Accuracy"], rows)


def many_classes(folder: Path, full: bool) -> str:
    """`jfsl predict` with 1,000 classes, from the files to the answers: on vectors, and on made-up texts."""
    rng, count, rows = np.random.default_rng(0), 100_000 if full else 10_000, []
    words = np.array(
        sorted({word for text in load_data("banking77").x for word in text.lower().split() if word.isalpha()})
    )
    centres, topics = rng.normal(size=(1000, 384)), rng.choice(words, (1000, 6))

    def write(kind: str, name: str, y: np.ndarray) -> Path:
        if kind == "vectors":
            np.savez(folder / name, x=np.float32(centres[y] + 2 * rng.normal(size=(len(y), 384))), y=y)
            return folder / f"{name}.npz"
        texts = [" ".join([*rng.choice(topics[k], 4, replace=False), *rng.choice(words, 2)]) for k in y]
        return write_table(folder / f"{name}.csv", load_data((texts, [" ".join(topics[k, :3]) for k in y])))

    for kind, shot in [("vectors", 5), *([("vectors", 20), ("texts", 5)] if full else [])]:
        files = write(kind, "support", np.arange(1000 * shot) % 1000), write(kind, "queries", np.arange(count) % 1000)
        run = measure("jfsl", "predict", *files, "--json", "--quiet", environment=NO_CACHE)
        right = np.array([row["label"] for row in run.output["predictions"]]) == load_data(files[1]).labels
        rows.append(
            [
                kind,
                str(shot),
                f"{count:,}",
                f"{run.seconds:.0f} s",
                f"{run.megabytes:.0f} MB",
                f"{100 * right.mean():.1f}",
            ]
        )
    return markdown(["1,000 classes", "Shot", "Queries", "Time", "Peak memory", "Accuracy"], rows)
