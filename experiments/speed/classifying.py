"""Embedding, fitting and predicting. It reads the named sets `banking77` and `cub`, and downloads the models."""

import csv
import json
import statistics
from pathlib import Path

import numpy as np

from experiments.report import markdown
from experiments.speed.process import call, measure
from jfsl.data import Dataset, load_data
from jfsl.registry import PRETRAINED

NO_CACHE = {"JFSL_CACHE_MB": "0"}


def _embedding_row(folder: Path, work: str, encoder: str, examples: list[str], turns: int) -> list[str]:
    name, file, ours, theirs = PRETRAINED[encoder].name, folder / "examples.json", folder / "a.npy", folder / "b.npy"
    file.write_text(json.dumps(examples))
    seconds: list[list[float]] = [[], [], [], []]
    for _ in range(turns):
        for column, precision in enumerate(("float32", "bfloat16")):
            seconds[column].append(call("jfsl_side:embed", name, file, precision, ours, environment=NO_CACHE).output)
            seconds[column + 2].append(call("peer_encoders:embed", name, file, precision, theirs).output)
            a, b = (z / np.linalg.norm(z, axis=1, keepdims=True) for z in (np.load(ours), np.load(theirs)))
            if (least := (a * b).sum(1).min()) < 0.995:
                raise SystemExit(f"A vector of {name} has a cosine of only {least} with the peer's.")
    full, half, peer_full, peer_half = (len(examples) / statistics.median(values) for values in seconds)
    ratios = f"{full / peer_full:.2f}x", f"{half / peer_full:.2f}x", f"{half / peer_half:.2f}x"
    return [work, *(f"{rate:.1f}" for rate in (full, half, peer_full, peer_half)), *ratios]


def embedding(folder: Path, full: bool) -> str:
    texts = load_data("banking77").part("test").x.tolist()
    work = [("`minilm`, 3,080 short texts", "minilm", texts)]
    if full:
        photos = [str(path) for path in load_data("cub", decode=False).x[::80]]
        paragraphs = [" ".join(texts[i::308])[:700] for i in range(308)]
        work.append(("`minilm`, 308 paragraphs", "minilm", paragraphs))
        work += [
            ("`mpnet`, 616 short texts", "mpnet", texts[::5]),
            (f"`dinov2`, {len(photos)} photos", "dinov2", photos),
        ]
    rows = [_embedding_row(folder, *each, turns=3 if full and each is work[0] else 1) for each in work]
    rates = [f"{side}, {precision}" for side in ("jfsl", "Peer") for precision in ("float32", "bfloat16")]
    return markdown(["Examples a second", *rates, "Both float32", "Defaults", "Both bfloat16"], rows)


def _write(path: Path, dataset: Dataset) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(dataset.x, dataset.labels, strict=True)])
    return path


def fitting(folder: Path, full: bool) -> str:
    """The quick budget has 10 of BANKING77's classes."""
    whole = load_data("banking77")
    whole = whole if full else whole.select(whole.classes[:10])
    support, queries = (
        _write(folder / "s.csv", whole.part("train").draw(5, 0)),
        _write(folder / "q.csv", whole.part("test")),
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
        return _write(folder / f"{name}.csv", load_data((texts, [" ".join(topics[k, :3]) for k in y])))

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
