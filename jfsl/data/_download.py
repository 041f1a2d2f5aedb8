"""Where named data sets are kept, and how they get there."""

import contextlib
import hashlib
import json
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path

from jfsl.errors import InputError, some
from jfsl.files import cache_folder, claimed

_CHUNK = 2**20  # pooch's own is a kilobyte, and it flushes after each.


def data_folder(name: str) -> Path:
    """`$JFSL_DATA/<name>`, by default in the user's cache folder."""
    return Path(os.environ.get("JFSL_DATA") or cache_folder()).expanduser() / name


@contextlib.contextmanager
def _workplace(folder: Path) -> Iterator[Path]:
    """An empty hidden folder, for one process at a time. What a killed one left there is cleared away."""
    with claimed(folder, wait=True):
        shutil.rmtree(aside := folder / ".partial", ignore_errors=True)
        aside.mkdir()
        try:
            yield aside
        finally:
            shutil.rmtree(aside, ignore_errors=True)


def _receipt(target: Path) -> Path:
    """It lists what was downloaded. Files that the user has put there have none, and are taken as they are."""
    return target.with_name(f".{target.name}.json")


def _mark(path: Path, whole: bool) -> int | str | None:
    """A lone file's digest. Of an archive's many files, only the size is quick to check."""
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if whole else path.stat().st_size
    except OSError:
        return None


def _listing(target: Path) -> dict[str, int | str | None]:
    files = [target] if (lone := target.is_file()) else filter(Path.is_file, target.rglob("*"))
    return {path.relative_to(target.parent).as_posix(): _mark(path, lone) for path in files}


def _check_unchanged(target: Path) -> None:
    try:
        listed = dict(json.loads(_receipt(target).read_bytes()))
    except OSError, ValueError, TypeError:
        return
    lone, folder = target.is_file(), target.parent
    if changed := [name for name, mark in listed.items() if _mark(folder / name, lone) != mark]:
        raise InputError(
            f"Files in {folder} have changed since they were downloaded: {some(changed, 3)}. Remove {target} to "
            f"download it anew, or {_receipt(target)} to use them as they are."
        )


def _retrieve(url: str, checksum: str, file: Path, remedy: str) -> None:
    import pooch

    try:
        pooch.retrieve(url, checksum, file.name, file.parent, downloader=pooch.HTTPDownloader(chunk_size=_CHUNK))
    except OSError as error:
        if error.errno:  # The errors of requests have no number, and those of the disk do.
            raise
        answer = getattr(error, "response", None)
        cause = type(error).__name__ if answer is None else f"HTTP {answer.status_code}"
        raise InputError(f"Cannot download {url} ({cause}). {remedy}") from None
    except ValueError:
        raise InputError(f"The download of {url} has the wrong checksum, and was not kept. {remedy}") from None


def _download(url: str, checksum: str, targets: tuple[Path, ...], name: str) -> None:
    folder, packed = targets[0].parent, name != targets[0].name
    with _workplace(folder) as aside:
        if not (missing := [each for each in targets if not each.exists()]):
            return
        _retrieve(
            url, checksum, aside / name, f"Try again, or {'unpack' if packed else 'put'} it into {folder} yourself."
        )
        if packed:
            try:
                shutil.unpack_archive(aside / name, aside, filter=None if name.endswith(".zip") else "data")
            except tarfile.FilterError as error:
                raise InputError(f"The archive {url} is unsafe, and was not kept: {error}.") from None
        for each in missing:
            ready = aside / each.name
            _receipt(ready).write_text(json.dumps(_listing(ready)))
            _receipt(ready).replace(_receipt(each))
            ready.rename(each)


def fetch(url: str, checksum: str, *targets: Path, name: str | None = None) -> None:
    """Unless the `targets` exist, download them: the file itself, or an archive that holds folders of their names.

    They appear only once the checksum has matched and unpacking has ended, and are refused if they change later.
    `name` is the file's, if `url` lacks it.
    """
    if all(map(Path.exists, targets)):
        for each in targets:
            _check_unchanged(each)
        return
    try:
        _download(url, checksum, targets, name or url.rpartition("/")[2])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(
            f"{url} cannot be kept in {targets[0].parent} ({cause}). Make room there, or set JFSL_DATA to another "
            "folder."
        ) from None
