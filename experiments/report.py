"""What every experiment prints."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path


def machine(*packages: str) -> str:
    """The processor, and the versions of the packages that matter."""
    details = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    name = re.search(r"model name\s*: (.*)", details)
    vectors = [flag for flag in ("avx2", "avx512f", "amx_bf16") if f" {flag}" in details]
    versions = [f"{package} {importlib.metadata.version(package)}" for package in packages]
    return ", ".join([name[1] if name else platform.processor(), f"{os.cpu_count()} cores", *vectors, *versions])


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
