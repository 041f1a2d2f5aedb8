"""What every experiment prints."""

import argparse
import importlib.metadata
import logging
import os
import platform
import re
import shutil
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path


def gpus() -> list[str]:
    """Both JAX and PyTorch use them, unless `CUDA_VISIBLE_DEVICES` is set and empty."""
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return []
    listed = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.splitlines()


def machine(*packages: str) -> str:
    """The processor, any NVIDIA GPU, and the versions of the packages that matter."""
    details = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    name = re.search(r"model name\s*: (.*)", details)
    vectors = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if f" {flag}" in details]
    versions = [f"{package} {importlib.metadata.version(package)}" for package in packages]
    return ", ".join(
        [*gpus(), name[1] if name else platform.processor(), f"{os.cpu_count()} cores", *vectors, *versions]
    )


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def milliseconds(value: float) -> str:
    return f"{value:.3g} ms" if value < 100 else f"{value:,.0f} ms"


def arguments(description: str | None, split: bool = True) -> argparse.Namespace:
    """The options of an experiment that needs no training."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--budget", choices=("quick", "full"), default="quick")
    if split:
        parser.add_argument("--split", choices=("val", "test"), default="val", help="choose settings on val")
    logging.getLogger("jfsl").setLevel(logging.ERROR)
    return parser.parse_args()


def spread(values: Sequence[float], scale: float = 100, digits: int = 1) -> str:
    """The mean, with the standard deviation where there are several."""
    deviation = f" ± {scale * statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{scale * statistics.fmean(values):.{digits}f}{deviation}"
