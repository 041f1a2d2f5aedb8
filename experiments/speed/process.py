"""Running and measuring one program. This process loads neither JAX nor PyTorch."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# pip compiles what it installs. Where that was turned off, each side would otherwise spend its time on that.
INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}


class Measured(NamedTuple):
    output: Any  # the JSON that the program printed
    seconds: float  # from start to exit
    megabytes: float  # peak resident memory


def measure(*arguments: object, environment: Mapping[str, str] | None = None) -> Measured:
    """Run `python -m ARGUMENTS`."""
    if sys.platform == "linux":  # A child would inherit this process's peak of memory.
        Path("/proc/self/clear_refs").write_text("5")
    command, began = [sys.executable, "-m", *map(str, arguments)], time.perf_counter()
    variables = {**os.environ, **INSTALLED, "XLA_PYTHON_CLIENT_PREALLOCATE": "false", **(environment or {})}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(json.loads(printed.splitlines()[-1]), time.perf_counter() - began, megabytes)


def call(function: str, *arguments: object, environment: Mapping[str, str] | None = None) -> Measured:
    """Run "module:function" of this package in a new process. Arguments and result travel as JSON."""
    return measure(__name__, function, json.dumps(arguments, default=str), environment=environment)


if __name__ == "__main__":
    import pkgutil

    print(json.dumps(pkgutil.resolve_name(f"experiments.speed.{sys.argv[1]}")(*json.loads(sys.argv[2]))))
