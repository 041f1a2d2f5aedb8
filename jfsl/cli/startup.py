"""Settings of the process, which only the command line makes: importing jfsl changes none."""

import contextlib
import gc
import io
import logging
import os
import platform
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jfsl.errors import InputError, log
from jfsl.files import cache_folder

_CACHE_BYTES = 256 * 2**20


def _drop_unreadable_programs(folder: Path) -> None:
    """JAX never replaces an entry, so one that a kill or a full disk cut short would be compiled by every run."""
    show, unreadable = warnings.showwarning, r"Error reading persistent compilation cache entry for '(\w+)'"

    def drop(message: Any, *where: Any) -> None:
        if not (found := re.match(unreadable, str(message))):
            return show(message, *where)
        with contextlib.suppress(OSError):
            for path in folder.glob(f"{found[1]}-*-cache"):
                path.unlink()

    warnings.showwarning = drop  # type: ignore[assignment]
    warnings.filterwarnings("always", unreadable)


def _keep_compiled_programs() -> None:
    """Compiling takes longer than many jobs. JAX reads these variables on import, and a user's own win."""
    # A program is compiled for one processor, and a home folder may serve several machines.
    folder = cache_folder() / "compiled" / platform.node()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # With a cache that is damaged or read-only, JAX compiles as usual.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    _drop_unreadable_programs(folder)


def prepare() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    log.handlers, log.propagate = [handler], False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    _keep_compiled_programs()
    gc.set_threshold(100_000)  # Importing JAX makes many objects and little garbage.


def message_of(error: Exception) -> str | None:
    """For a user's mistake, or a failure of the machine, which end in one message and no traceback."""
    if isinstance(error, OSError) and error.filename:
        return f"Error: {error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Error: out of memory. Lower --image-size, or use less data."
    return f"Error: {error}" if isinstance(error, InputError | OSError) else None


@contextlib.contextmanager
def joined() -> Iterator[None]:
    """Work with the job's other processes, if it has any. Only the first gives notes, and an error ends them all."""
    import jax

    from jfsl import engine

    engine.join()
    if jax.process_count() == 1:
        yield
        return
    log.setLevel(logging.NOTSET if engine.leads() else logging.ERROR)
    results = os.dup(1)
    os.dup2(2, 1)  # Gloo announces each connection on standard output.
    try:
        yield
    except Exception as error:
        # An orderly exit would wait for the others, which are waiting for this one.
        print(message_of(error) or traceback.format_exc(), file=sys.stderr, flush=True)
        os._exit(1)
    os.dup2(results, 1)
