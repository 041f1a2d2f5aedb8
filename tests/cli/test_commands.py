import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from jfsl import registry
from jfsl.cli.main import run as run_command
from jfsl.cli.options import parse_set
from tests.concept_samples import PLANTED, cells, saved, write_gmt
from tests.samples import tickets, vectors, write_csv

SIZES = ["--way", "3", "--shot", "2", "--query", "3"]
SMALL = ["--set", "encoder.hidden=32", "--set", "encoder.layers=1", "--set", "encoder.width=8"]


@pytest.fixture
def jfsl(monkeypatch, capsys):
    """Runs a command in this process. Gives its exit status or message, and its standard output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["jfsl", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            run_command()
        return end.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def table(tmp_path):
    x, y = vectors()
    pd.DataFrame(x).add_prefix("f").assign(kind=y).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def start(*arguments):
    command = [sys.executable, "-m", "jfsl", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_train_evaluate_and_embed(jfsl, table, tmp_path):
    model, features = tmp_path / "model", tmp_path / "features.npz"
    status, out = jfsl("train", table, "--label-column", "kind", "--out", model, "--json", *SIZES, *SMALL)
    results = json.loads(out)["results"]
    assert status == 0 and [result["method"] for result in results] == ["protonet", "nearest"]
    assert json.loads(jfsl("evaluate", table, "--model", model, "--json")[1])["results"] == results
    assert f"{100 * results[0]['accuracy']:.2f} +- " in jfsl("evaluate", table, "--model", model)[1]

    assert jfsl("embed", table, "--model", model, "--classes", "test", "--out", features)[0] == 0
    stored = json.loads(jfsl("evaluate", features, "--method", "protonet,matching", "--json", *SIZES)[1])
    assert stored["results"][0]["accuracy"] == pytest.approx(results[0]["accuracy"])
    assert len(stored["comparisons"]) == 1


def test_list_shows_every_name(jfsl):
    first_words = {line.split()[0] for line in jfsl("list")[1].splitlines() if line}
    assert {*registry.METHODS, *registry.ENCODERS, *registry.DATASETS} <= first_words
    assert [entry["name"] for entry in json.loads(jfsl("list", "--json")[1])["methods"]] == list(registry.METHODS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "glyphs", "--set", "fce"], "--set fce needs a value"),
        (["evaluate", "glyphs", "--encoding", "klingon"], "Unknown encoding"),
        (["embed", "glyphs", "--out", "features.csv"], "ends in .npz"),
        (["train", "glyphs", "--out", __file__], "is a file"),
    ],
)
def test_a_mistake_is_one_line_and_no_output(jfsl, arguments, message):
    status, out = jfsl(*arguments)
    assert status.startswith("Error: ") and message in status and "\n" not in status and not out


def test_set_reads_values():
    given = ["a=True", "b=3", "c=.5", "d=none", "e-f = Cosine"]
    assert parse_set(given) == {"a": True, "b": 3, "c": 0.5, "d": None, "e_f": "Cosine"}


@pytest.mark.parametrize("code", ["from jfsl.cli.main import app; app(['list'], standalone_mode=False)", "jfsl.data"])
def test_listing_and_reading_load_no_jax(code):
    script = f"import sys, jfsl; {code}; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_after_ctrl_c_and_a_kill_resuming_gives_the_unbroken_weights(jfsl, tmp_path):
    np.savez(tmp_path / "data.npz", **dict(zip("xy", vectors(), strict=True)))
    train = ["train", tmp_path / "data.npz", *SIZES, *SMALL, "--episodes", "20000", "--patience", "0", "--out"]
    assert jfsl(*train, tmp_path / "unbroken")[0] == 0

    for sign, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        with start(*train, tmp_path / "broken", "--resume") as process:
            next(line for line in process.stderr if line.startswith("episode"))
            time.sleep(0.01)
            process.send_signal(sign)
            assert "Traceback" not in process.communicate()[1] and process.returncode == status
        assert (tmp_path / "broken/checkpoint.safetensors").exists()
    assert jfsl(*train, tmp_path / "broken", "--resume")[0] == 0
    for name in ("weights.safetensors", "model.json"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()


def test_the_commands_that_classify(jfsl, tmp_path):
    (texts, labels), (queries, truth) = tickets(), tickets(2, 1)
    support = write_csv(tmp_path / "s.csv", "gb18030", note=texts, kind=labels)
    new = write_csv(tmp_path / "q.csv", note=queries, kind=truth)
    reading, model = ["--encoding", "gb18030", "--label-column", "kind", "--encoder", "ngrams"], tmp_path / "m"

    status, printed = jfsl("predict", support, new, *reading, "--query-encoding", "utf-8", "--top-k", 2)
    rows = pd.read_csv(io.StringIO(printed))
    assert not status and list(rows.columns[:3]) == ["input", "label", "probability"]
    assert (rows.input.tolist(), rows.label.tolist()) == (queries, truth)
    assert json.loads(jfsl("fit", support, "--out", model, *reading, "--json")[1])["accuracy"] == 1
    assert [row["label"] for row in json.loads(jfsl("predict", model, new, "--json")[1])["predictions"]] == truth
    first = json.loads(jfsl("explain", model, new, "--json")[1])["explanations"][0]
    assert (first["input"], first["label"]) == (queries[0], truth[0]) and {"name", "weight"} <= first["evidence"][
        0
    ].keys()
    card = json.loads(jfsl("evaluate", new, "--model", model, "--json")[1])
    assert [(result["method"], result["accuracy"]) for result in card["results"]] == [
        ("kernel-ridge", 1),
        ("nearest", 1),
    ]
    assert jfsl("suggest", new, "--model", model, "--count", 2)[1].startswith("input,label,kind\n")
    assert "30 examples" in jfsl("fit", new, "--out", model, "--add")[1]
    assert "Did you mean 'minilm'" in jfsl("predict", new, new, "--encoder", "minilmm")[0]


def test_the_commands_take_cells_and_concepts(jfsl, tmp_path):
    data, new = saved(cells(), tmp_path / "cells.h5ad"), saved(cells(size=1, seed=1), tmp_path / "new.h5ad")
    sets, model, page = write_gmt(tmp_path / "sets.gmt"), tmp_path / "model", tmp_path / "page.html"
    sizes = ["--way", 3, "--shot", 2, "--query", 3, "--episodes", 10, "--val-episodes", 5, "--test-episodes", 5]
    trained = json.loads(jfsl("train", data, "--concepts", sets, "--out", model, *sizes, "--json")[1])
    assert (trained["results"][0]["method"], trained["results"][0]["encoder"]) == ("comet", "concept-mlp")

    written = "--report", page, "--out", tmp_path / "copy.h5ad"
    found = json.loads(jfsl("explain", data, new, "--model", model, "--rank", PLANTED, *written, "--json")[1])
    assert len(found["explanations"]) == sum(map(len, found["ranking"].values())) == 12
    assert PLANTED in page.read_text("utf-8") and (tmp_path / "copy.h5ad").exists()
    assert PLANTED in jfsl("explain", data, new, "--model", model, "--out", tmp_path / "again.h5ad")[1]
    sets.write_text("spaces in place of tabs")
    assert "line 1: a GMT line" in jfsl("predict", data, new, "--concepts", sets)[0]


def test_other_tasks(jfsl, table, tmp_path):
    frame = pd.read_csv(table)
    frame.groupby("kind").mean().to_csv(tmp_path / "attributes.csv")
    status, out = jfsl(
        "evaluate", table, "--label-column", "kind", "--attributes", tmp_path / "attributes.csv", "--json"
    )
    assert not status and json.loads(out)["results"][0]["accuracy"] > json.loads(out)["results"][1]["accuracy"]

    hard = "--dirichlet", 2, "--least-shot", 1, "--unknown", 1, "--label-noise", 0.1, "--episodes", 20
    status, out = jfsl("evaluate", table, "--label-column", "kind", "--method", "tim", *hard, *SIZES)
    assert not status and "tim (transductive)" in out and "AUROC" in out

    numbers = "--target-column", "f0", "--drop-column", "kind"
    assert "MSE" in jfsl("fit", table, *numbers, "--out", tmp_path / "fitted")[1]
    status, out = jfsl("predict", tmp_path / "fitted", table, "--coverage", 0.5)
    sheet = pd.read_csv(io.StringIO(out))
    # The errors come in 30 clusters, too few to count coverage by. Half of a normal error is within 0.674 deviations.
    deviation = (frame["f0"] - sheet["prediction"]).std()
    assert 0.674 * deviation < (sheet["upper"] - sheet["prediction"]).mean() < 0.9 * deviation
    assert "tasks" in jfsl("evaluate", table, *numbers[:2], "--group-column", "kind", "--query", 3, "--episodes", 20)[1]

    tagged = write_csv(
        tmp_path / "tagged.csv", text=["a card", "lost card", "lost it", "hello"], labels=["c", "c|=l", "=l", ""]
    )
    assert not jfsl("predict", tagged, tagged, "--encoder", "bow", "--method", "nearest", "--out", tmp_path / "a.csv")[
        0
    ]
    assert pd.read_csv(tmp_path / "a.csv", keep_default_na=False)["label"].tolist() == ["c", "'=l|c", "'=l", ""]


def test_a_methods_name_keeps_its_hyphen_in_set():
    assert parse_set(["kernel-ridge.name-weight=1"]) == {"kernel-ridge.name_weight": 1}
