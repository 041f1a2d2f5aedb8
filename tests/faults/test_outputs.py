"""Every kind of output is written whole or not at all, and an earlier one is kept."""

import dataclasses
import shutil
import signal
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jfsl
from jfsl import InputError, files, store
from jfsl.files import write_whole
from tests import tiny
from tests.concept_samples import cells, saved
from tests.faults.machine import before_changes, contents, full_disk, read_only, start, status
from tests.samples import assert_identical, vectors

SCORE = "evaluate table.csv --way 2 --shot 1 --query 1 --episodes 20 --method protonet"
OUTPUTS = {
    "answers": "predict table.csv table.csv --method protonet --out out/answers.csv",
    "suggestions": "suggest table.csv --count 9 --out out/next.csv",
    "explanations": "explain table.csv table.csv --method protonet --report out/why.html",
    "features": "embed table.csv --out out/features.npz",
    "report": f"{SCORE} --report out/report.html",
    "export": f"{SCORE} --export out/export",
    "fitted": "fit table.csv --method protonet --out out/model",
    "converted": "convert weights.safetensors --origin rfs --seen none --out out/model",
    "cells": "predict cells.h5ad cells.h5ad --method protonet --out out/cells.h5ad",
}


def write_inputs(kind):
    x, y = vectors(4, 4)
    pd.DataFrame(x).add_prefix("f").assign(label=y).to_csv("table.csv", index=False)
    tiny.resnet12(Path("weights.safetensors"))
    if kind == "cells":
        saved(cells(3, 3), "cells.h5ad")


@pytest.mark.parametrize("kind", [kind for kind, line in OUTPUTS.items() if not line.endswith("model")])
def test_a_file_that_another_run_wrote_meanwhile_is_kept(kind, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(kind)
    arguments, locked = OUTPUTS[kind].split(), files._locked
    theirs = Path(arguments[-1], "results.csv" * (kind == "export"))

    def after_another_run(*places):
        theirs.write_bytes(b"theirs")
        return locked(*places)

    monkeypatch.setattr(files, "_locked", after_another_run)
    assert f"{theirs} exists" in command(*arguments)
    assert list(contents(tmp_path / "out").values()) == [b"theirs"]


@pytest.mark.parametrize("kind", OUTPUTS)
def test_a_full_or_read_only_disk_is_named_and_keeps_the_earlier_output(kind, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs(kind)
    arguments = *OUTPUTS[kind].split(), "--overwrite"
    assert not command(*arguments)
    before = contents(tmp_path / "out")
    largest = max(map(len, before.values()))
    for room in (0, largest // 2, int(largest * 0.95)):
        with full_disk(room):
            message = command(*arguments)
        assert message.startswith("Error: out/") and "Nothing was replaced. Make room" in message
        assert contents(tmp_path / "out") == before
    with read_only(tmp_path / "out"):
        message = command(*arguments)
    assert "out/" in message and "Read-only file system" in message and "jfsl-" not in message
    assert contents(tmp_path / "out") == before


def test_a_first_model_that_does_not_fit_leaves_no_folder(run, tmp_path):
    with full_disk(100), pytest.raises(OSError, match="Make room"):
        run.model.save(tmp_path / "new/model")
    assert not (tmp_path / "new").exists()


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        write_whole({tmp_path / "out.csv": lambda file: (tmp_path / "absent").read_bytes()})
    assert not contents(tmp_path)


def write_until(number, path):
    write_whole({path: lambda file: (file.write(b"half"), file.flush(), signal.raise_signal(number))}, overwrite=True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_what_a_stopped_write_leaves_goes_at_once_or_with_the_next(number, tmp_path):
    (path := tmp_path / "features.npz").write_bytes(b"old")
    assert status(start(write_until, number, path)) == -number
    assert path.read_bytes() == b"old" and (b"half" in contents(tmp_path).values()) == (number == signal.SIGKILL)
    write_whole({path: lambda file: file.write(b"new")}, overwrite=True)
    assert contents(tmp_path) == {"features.npz": b"new"}


def test_two_runs_cannot_write_one_file_at_once(tmp_path):
    def first(file):
        with pytest.raises(InputError, match=r"Another run is writing to .*out\.csv"):
            write_whole({tmp_path / "out.csv": lambda file: file.write(b"second")})
        write_whole({tmp_path / "other.csv": lambda file: file.write(b"second")})
        file.write(b"first")

    write_whole({tmp_path / "out.csv": first})
    assert contents(tmp_path) == {"out.csv": b"first", "other.csv": b"second"}


def test_a_model_opens_at_every_moment_of_its_replacement(run, tmp_path):
    folder, seen = shutil.copytree(run.model.folder, tmp_path / "model"), []
    with before_changes(folder, lambda *change: seen.append(jfsl.load(folder).inherited)):
        blank(run.model).save(folder, overwrite=True)
    assert seen == sorted(seen) and set(seen) == {(), ("new",)}


def blank(model):
    return dataclasses.replace(model, weights=jax.tree.map(np.zeros_like, model.weights), inherited=("new",))


def test_a_model_that_is_replaced_while_it_opens_is_read_again(run, tmp_path, monkeypatch):
    folder, check = shutil.copytree(run.model.folder, tmp_path / "model"), store.check_description

    def meanwhile(description):
        monkeypatch.setattr(store, "check_description", check)
        blank(run.model).save(folder, overwrite=True)

    monkeypatch.setattr(store, "check_description", meanwhile)
    assert_identical(jfsl.load(folder).weights, blank(run.model).weights)
