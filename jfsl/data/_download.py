"""Where named data sets are kept, and how they get there."""

import os
import tempfile
import zipfile
from pathlib import Path

import filelock
import platformdirs

from jfsl.errors import InputError


def data_folder(name: str) -> Path:
    """`$JFSL_DATA/<name>`, by default in the user's cache folder."""
    return Path(os.environ.get("JFSL_DATA") or platformdirs.user_cache_dir("jfsl")).expanduser() / name


def fetch_folder(url: str, checksum: str, target: Path) -> None:
    """Unless `target` exists, download a zip archive that holds a folder of its name, and put that there.

    The folder appears only once the checksum has matched and unpacking has ended.
    """
    if target.is_dir():
        return
    import pooch

    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        filelock.FileLock(target.parent / ".lock"),
        tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as aside,
    ):
        if target.is_dir():
            return
        remedy = f"Try again, or unpack that archive into {target.parent} yourself."
        try:
            archive = pooch.retrieve(url, checksum, fname="archive.zip", path=aside)
        except ValueError:
            raise InputError(f"The download of {url} has the wrong checksum, and was not kept. {remedy}") from None
        except OSError as error:
            raise InputError(f"Cannot download {url} ({error.strerror or type(error).__name__}). {remedy}") from None
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(aside)
        (Path(aside) / target.name).rename(target)
