"""However a run is stopped, resuming it gives the files of an unbroken one."""

import contextlib
import json
import random
import shutil
import signal
import threading
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors.numpy

import jfsl
from jfsl import InputError, engine, store
from jfsl.api import run as running
from jfsl.files import claimed
from tests.faults.machine import before_changes, contents, full_disk, start, status
from tests.samples import QUICK, assert_identical, vectors

DATA = vectors()
JOB = QUICK | {"episodes": 12, "validate_every": 4, "val_episodes": 4, "test_episodes": 0, "augment": "noise"}
WRITTEN = store.CHECKPOINT, store.WEIGHTS, store.RECIPE, store.DESCRIPTION


def train(folder, **changes):
    return jfsl.train(DATA, folder, **JOB | changes)


@contextlib.contextmanager
def after_chunks(call):
    unwatched = engine.train

    def watched(*arguments):
        for progress in unwatched(*arguments):
            yield progress
            call(progress)

    with mock.patch.object(engine, "train", watched):
        yield


@contextlib.contextmanager
def moments(folder, call):
    """Have `call(kind, name)` come after each step and before each change of a file. Every step gets a checkpoint."""
    with (
        mock.patch("jfsl.engine._train._SECONDS_PER_CHUNK", 0),
        mock.patch.multiple(running, _SECONDS_BETWEEN_CHECKPOINTS=-1, _TRAINING_PER_WRITING=-1),
        after_chunks(lambda progress: call("step", str(progress.step))),
        before_changes(folder, lambda operation, path: call(operation, path.name)),
    ):
        yield


def share_programs(folder):
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def killed(folder, programs, moment, room):
    """With `room`, the kill comes once the file that is opened at that moment has so many bytes."""
    share_programs(programs)
    passed = []

    def reach(kind, name):
        passed.append(kind)
        if len(passed) == moment + 1:
            stack.enter_context(full_disk(room)) if room else signal.raise_signal(signal.SIGKILL)

    signal.signal(signal.SIGXFSZ, lambda *_: signal.raise_signal(signal.SIGKILL))
    with contextlib.ExitStack() as stack, moments(folder, reach):
        train(folder)


def signalled(folder, programs, number):
    share_programs(programs)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        mock.patch.object(running, "_SECONDS_BETWEEN_CHECKPOINTS", 1e9),
        after_chunks(lambda progress: progress.step == 8 and signal.raise_signal(number)),
    ):
        train(folder)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return contents(train(tmp_path_factory.mktemp("unbroken")).model.folder)


@pytest.fixture(scope="module")
def kills(tmp_path_factory):
    """Twenty moments: seven within the writing of a file, five while the model takes its place, and eight of any."""
    folder, passed, rng = tmp_path_factory.mktemp("watched") / "model", [], random.Random(0)
    with moments(folder, lambda kind, name: passed.append((kind, name))):
        train(folder)
    opened = {
        file: [i for i, (kind, name) in enumerate(passed) if kind == "open" and file in name and name.endswith("part")]
        for file in WRITTEN
    }
    checkpoints = opened[store.CHECKPOINT]
    torn = [checkpoints[0], *rng.sample(checkpoints[1:-1], 2), *(each[-1] for each in opened.values())]
    ending = opened[store.DESCRIPTION][0] + 1
    renames = [i for i in range(ending, len(passed)) if passed[i][0] == "rename"]
    last = [*renames, passed.index(("remove", store.CHECKPOINT))]
    others = rng.sample(range(ending), 20 - len(torn) - len(last))
    return [(i, rng.randrange(1, 600)) for i in torn] + [(i, None) for i in last + others]


@pytest.fixture
def stopped(tmp_path):
    """The folder of a run that was stopped at step 8."""

    def stop(progress):
        if progress.step == 8:
            raise KeyboardInterrupt

    with after_chunks(stop), pytest.raises(KeyboardInterrupt):
        train(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("number", range(20))
def test_a_killed_run_resumes_to_the_same_bits(number, kills, unbroken, programs, tmp_path):
    folder, (moment, room) = tmp_path / "model", kills[number]
    assert status(start(killed, folder, programs, moment, room)) == -signal.SIGKILL
    assert not room or room in [path.stat().st_size for path in folder.glob(".*part")]
    train(folder, resume=True)
    assert contents(folder) == unbroken


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 1)])
def test_a_signal_keeps_every_step_and_still_ends_the_process(number, code, unbroken, programs, tmp_path):
    assert status(start(signalled, tmp_path, programs, number)) == code
    assert [*contents(tmp_path)] == [store.CHECKPOINT]
    assert store.read_checkpoint(tmp_path)[0]["position"]["step"] == 8
    jfsl.train(DATA, tmp_path, resume=True, test_episodes=0)
    assert contents(tmp_path) == unbroken


def test_a_programs_own_handler_and_its_threads_are_left_alone(tmp_path, unbroken):
    before = signal.signal(signal.SIGTERM, own := mock.Mock())
    try:
        with after_chunks(lambda progress: progress.step == 8 and signal.raise_signal(signal.SIGTERM)):
            train(tmp_path / "handled")
        assert own.call_count == 1 and signal.getsignal(signal.SIGTERM) is own
    finally:
        signal.signal(signal.SIGTERM, before)
    (thread := threading.Thread(target=train, args=[tmp_path / "aside"])).start()
    thread.join()
    assert contents(tmp_path / "handled") == contents(tmp_path / "aside") == unbroken
    assert signal.getsignal(signal.SIGTERM) == before


def test_an_error_in_the_users_callback_loses_no_step(tmp_path, unbroken, caplog):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, callback=lambda episode, figures: 1 / (episode - 8))
    assert "Stopped at episode 8" in caplog.text and store.read_checkpoint(tmp_path)[0]["position"]["step"] == 8
    train(tmp_path, resume=True)
    assert contents(tmp_path) == unbroken


@pytest.mark.parametrize("file", WRITTEN)
def test_a_disk_that_fills_keeps_the_run(file, stopped, unbroken):
    def fill(operation, path):
        if operation == "open" and file in path.name and path.name.endswith("part"):
            stack.enter_context(full_disk(100))

    with contextlib.ExitStack() as stack, before_changes(stopped, fill), pytest.raises(OSError) as failure:
        train(stopped, resume=True)
    assert file in failure.value.filename and "Make room" in failure.value.strerror
    assert [*contents(stopped)] == [store.CHECKPOINT]
    train(stopped, resume=True)
    assert contents(stopped) == unbroken


def test_a_damaged_checkpoint_is_never_trained_on(stopped):
    path, rng = stopped / store.CHECKPOINT, random.Random(0)
    whole = path.read_bytes()
    for place in rng.sample(range(len(whole)), 40):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"checkpoint\.safetensors"):
                train(stopped, resume=True)
            assert contents(stopped) == {store.CHECKPOINT: damaged}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"method": "os:system"}, "never imported on a file's word"),
        ({"position": {"step": -1, "loss_sum": 0, "ended": None}}, "damaged"),
        ({"position": {"step": 12, "loss_sum": 0, "ended": "finished"}, "history": []}, "damaged"),
        ({"position": None}, "damaged"),
        ({"recipe_file": []}, "damaged"),
    ],
)
def test_a_checkpoint_from_elsewhere_is_checked_as_a_model_is(stopped, change, message):
    description, arrays = store.read_checkpoint(stopped)
    store.write_checkpoint(stopped, description | change, arrays)
    with pytest.raises(InputError, match=message):
        jfsl.train(DATA, stopped, resume=True)


def test_bfloat16_weights_and_an_optimisers_random_key_survive(tmp_path):
    encoder = jfsl.encoders.custom(lambda scales, x: scales * x, jnp.ones(8, jnp.bfloat16))
    optimizer = optax.chain(optax.add_noise(0.1, 0, key=0), optax.sgd(0.1))
    own = {"encoder": encoder, "optimizer": optimizer, "options": None}
    whole = train(None, **own).model
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, callback=lambda episode, figures: 1 / (episode - 8), **own)
    train(tmp_path, resume=True, **own)
    loaded = jfsl.load(tmp_path, encoder=encoder).weights
    assert_identical(loaded, whole.weights)
    assert [leaf.dtype for leaf in jax.tree.leaves(loaded)] == [jnp.bfloat16]
    assert safetensors.numpy.load((tmp_path / store.WEIGHTS).read_bytes())


@pytest.mark.parametrize("seeds", [None, 2])
def test_a_second_run_is_refused_for_as_long_as_the_first_lasts(tmp_path, unbroken, seeds):
    def second(episode, figures):
        before = contents(tmp_path)
        for flag in ({}, {"resume": True}, {"overwrite": True}):
            with pytest.raises(InputError, match="Another run is writing"):
                train(tmp_path, seeds=seeds, **flag)
        assert contents(tmp_path) == before

    assert contents(train(tmp_path, seeds=seeds, callback=second).model.folder) == unbroken


def test_a_folder_is_claimed_before_its_checkpoint_or_the_data_is_read(stopped):
    with claimed(stopped), pytest.raises(InputError, match="Another run is writing"):
        jfsl.train("absent.csv", stopped, resume=True)


def test_seeds_that_were_stopped_resume_to_the_same_bits(tmp_path):
    train(tmp_path / "whole", seeds=3)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "cut", seeds=3, callback=lambda episode, figures: 1 / ("seed 1/val/loss" not in figures))
    jfsl.train(DATA, tmp_path / "cut", seeds=3, resume=True, test_episodes=0)
    cut, whole = contents(tmp_path / "cut"), contents(tmp_path / "whole")
    assert cut.keys() == whole.keys() and all(cut[name] == whole[name] for name in cut if store.RECIPE not in name)


def test_a_seeds_folder_that_is_a_link_is_not_written_through(tmp_path, run):
    outside = shutil.copytree(run.model.folder, tmp_path / "outside")
    (tmp_path / "seeds").mkdir()
    store.seed_folder(tmp_path / "seeds", 0).symlink_to(outside)
    with pytest.raises(InputError, match="holds other files"):
        train(tmp_path / "seeds", seeds=2, overwrite=True)
    assert contents(outside) == contents(run.model.folder)


def test_a_run_that_diverges_after_a_stop_saves_its_best_finite_weights(tmp_path, caplog):
    rate = optax.join_schedules([optax.constant_schedule(1e-2), optax.constant_schedule(np.inf)], [6])
    own = {"optimizer": optax.sgd(rate)}
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, callback=lambda episode, figures: 1 / 0, **own)
    best = store.read_checkpoint(tmp_path)[1]
    train(tmp_path, resume=True, **own)
    assert "Lower --learning-rate" in caplog.text and "episode 4 are kept" in caplog.text
    for name, array in store.by_name(jfsl.load(tmp_path).weights).items():
        assert np.isfinite(array).all() and (array == best[f"best/{name}"]).all()
    json.loads((tmp_path / store.DESCRIPTION).read_bytes(), parse_constant=pytest.fail)
