"""Settings of the process, which only the command line makes: importing jfsl changes none."""

import gc
import io
import logging
import os
import platform
import sys
import warnings

from jfsl.errors import log
from jfsl.files import cache_folder

_CACHE_BYTES = 256 * 2**20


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


def prepare() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    log.handlers, log.propagate = [handler], False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    _keep_compiled_programs()
    gc.set_threshold(100_000)  # Importing JAX makes many objects and little garbage.
