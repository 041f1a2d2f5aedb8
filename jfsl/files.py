"""Writing files so that a crash, a full disk or a second run loses nothing."""

import contextlib
import errno
import functools
import os
import re
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from jfsl.errors import InputError, log, some

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_PART, _LOCK = ".jfsl-part", ".jfsl-lock"


def cache_folder() -> Path:
    """`$JFSL_CACHE`, by default the user's cache folder."""
    return Path(os.environ.get("JFSL_CACHE") or platformdirs.user_cache_dir("jfsl")).expanduser()


@functools.cache
def _spellings_of(home: Path) -> re.Pattern[str]:
    """Both with links and without, wherever a path starts with it. The root, which some accounts have, is no home."""
    names = [re.escape(str(each)) for each in (home, home.resolve()) if each.name and each.is_absolute()]
    return re.compile(rf"(?<![\w./\\~-])(?:{'|'.join(names) or '(?!)'})(?![\w.-])")


def without_home(value: Any) -> Any:
    """For what may be shared: a text, or the texts in lists and dictionaries, with ~ for the user's home folder."""
    home = _spellings_of(Path(os.path.expanduser("~")))  # noqa: PTH111  `Path.home` fails for an account without one.

    def cleared(each: Any) -> Any:
        if isinstance(each, dict):
            return {key: cleared(inner) for key, inner in each.items()}
        if isinstance(each, list):
            return list(map(cleared, each))
        return home.sub("~", each) if isinstance(each, str) else each

    return cleared(value)


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """In here SIGTERM raises SystemExit, and then ends the process as usual. A program's own handler is left alone."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    received = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


@contextlib.contextmanager
def _locked(path: Path, place: Path, wait: bool = False) -> Iterator[None]:
    """Hold the lock at `path`, which guards `place`. The system frees that of a run that was killed."""
    import filelock  # It would slow `jfsl --help`.

    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        if not wait:
            raise InputError(f"Another run is writing to {place}. Wait for it, or write elsewhere.") from None
        log.warning(f"Waiting for another run, which is writing to {place}.")
        lock.acquire()
    try:
        yield
    finally:
        # filelock tries again if the file that it has locked was removed. Windows cannot remove an open one.
        with contextlib.suppress(OSError):
            path.unlink()
        lock.release()


@contextlib.contextmanager
def _naming(place: Path) -> Iterator[None]:
    """The system's error names no file when a write fails, and a hidden one when opening does."""
    try:
        yield
    except OSError as error:
        ours = str(error.filename).endswith((_PART, _LOCK)) if error.filename else error.errno in NO_ROOM
        if not ours or error.errno is None:
            raise
        remedy = "Make room, or write elsewhere" if error.errno in NO_ROOM else "Write elsewhere"
        cause = f"{os.strerror(error.errno)}. Nothing was replaced. {remedy}"
        raise OSError(error.errno, cause, str(place)) from error


def check_new(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists. Write elsewhere, or replace it with --overwrite.")


def write_whole(writers: Mapping[Path, Callable[[BinaryIO], object]], *, overwrite: bool = False) -> None:
    """Have each writer fill a file aside. Only when all are on the disk do they take their places, in order.

    Without `overwrite`, a file that exists is refused, even if another run has only just written it. What a killed run
    left aside goes with the next write.
    """
    asides, first = {path: path.with_name(f".{path.name}{_PART}") for path in writers}, next(iter(writers))
    with _unwinding_on_sigterm(), _naming(first), _locked(first.with_name(f".{first.name}{_LOCK}"), first):
        for path in () if overwrite else writers:
            check_new(path)
        try:
            for path, write in writers.items():
                asides[path].unlink(missing_ok=True)  # It might be a link to somewhere else.
                with _naming(path), asides[path].open("x+b") as file:
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
            for path, aside in asides.items():
                aside.replace(path)
        finally:
            for aside in asides.values():
                aside.unlink(missing_ok=True)


def check_holds_only(folder: Path, names: Collection[str]) -> None:
    """Refuse a folder that holds any visible file but `names`. Hidden files are never touched."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new or empty folder.")
    others = sorted(path.name for path in folder.glob("[!.]*") if path.name not in names)
    if others:
        raise InputError(
            f"{folder} holds other files, or damaged ones ({some(others, 3)}). Name a new or empty folder."
        )


@contextlib.contextmanager
def claimed(folder: Path, names: Collection[str] = (), *, wait: bool = False) -> Iterator[None]:
    """Keep other runs out of `folder`, and clear away half-written copies of `names`.

    The folder is made, and is removed again if it stays empty. If another run has it, this one is refused, or waits.
    """
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    with _unwinding_on_sigterm(), contextlib.ExitStack() as stack:
        for each in reversed(made):
            stack.callback(_remove_if_empty, each)
        folder.mkdir(parents=True, exist_ok=True)
        with _naming(folder):
            stack.enter_context(_locked(folder / _LOCK, folder, wait))
        for left in [left for name in names for end in (_PART, _LOCK) for left in folder.glob(f".{name}*{end}")]:
            left.unlink()
        yield


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
