"""Finding a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import contextlib
import errno
import functools
import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from jfsl.errors import InputError, log
from jfsl.files import NO_ROOM

CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
MODULES, PREPROCESSOR = "modules.json", "preprocessor_config.json"
TIMM = "pretrained_cfg"  # Under this key, the config of a model from timm has its preprocessing.
_OTHER_FORMATS = ["onnx/*", "openvino/*", "coreml/*"]
# What encoders read. A repository's other JSON files are small, and are downloaded too, but none is missed.
_READ = [CONFIG, WEIGHTS, TOKENIZER, MODULES, PREPROCESSOR, "tokenizer_config.json", "*sentence*.json"]
_READ += [f"[0-9]_*/{CONFIG}", f"[0-9]_*/{WEIGHTS}"]
_UNWRITABLE = *NO_ROOM, errno.EROFS, errno.EACCES, errno.ENOTDIR, errno.EEXIST
_OFFLINE = (
    "Or do without a download: `--encoder ngrams` for texts, and `--encoder identity` or a model from "
    "`jfsl train` for images."
)


class Snapshot(NamedTuple):
    """A model's files. `revision` is its commit on the hub, or a digest of a local folder."""

    name: str
    revision: str
    folder: Path

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    def damaged(self, file: str, error: object) -> InputError:
        """The hub's cache would give the same file again, unless it is told not to."""
        fetch = f"Run `hf download {self.name} {file} --revision {self.revision} --force-download`."
        remedy = "Copy the model again." if self.is_local else fetch
        return InputError(f"{self.name}: {file} is missing or damaged ({error}). {remedy}")

    def settings(self, file: str, default: Any = None) -> Any:
        """The contents of a JSON file, or `default` where there is one and the file is absent."""
        path = self.folder / file
        if default is not None and not path.is_file():
            return default
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise self.damaged(file, error) from None


@functools.lru_cache(maxsize=256)
def _file_digest(path: Path, *stamp: int) -> bytes:
    """A model is located for every chunk of examples, so a file is read again only when its `stamp` has changed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted({*folder.glob("[!.]*"), *folder.glob("[0-9]_*/[!.]*")}):
        if path.suffix in (".json", ".safetensors"):
            facts = path.stat()
            digest.update(
                _file_digest(path.resolve(), facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
            )
    return digest.hexdigest()[:40]


def _download(name: str, revision: str | None, last: str, settings: bool = False, force: bool = False) -> Path:
    """Fetch the file `last`, after any `settings`, so that its presence vouches for them. Gives their folder."""
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    try:
        if settings:
            log.warning(f"Downloading {name} from the Hugging Face hub. This is done once.")
            wanted = ["*.json", f"*/{WEIGHTS}"]
            # These few small files can share a connection. Opening more fails under a very long HF_HUB_ETAG_TIMEOUT.
            hub.snapshot_download(
                name, revision=revision, allow_patterns=wanted, ignore_patterns=_OTHER_FORMATS, max_workers=1
            )
        return Path(hub.hf_hub_download(name, last, revision=revision, force_download=force)).parent
    except Exception as error:  # The hub passes on the errors of its HTTP client and of Xet.
        # Xet gives the system's words, without their number.
        cause = next((words for words in map(os.strerror, _UNWRITABLE) if words in str(error)), None)
        if cause and not isinstance(error, LocalEntryNotFoundError):  # That one quotes the network's.
            raise InputError(
                f"{name} cannot be kept in {constants.HF_HUB_CACHE} ({cause}). Make room there, or set "
                "HF_HUB_CACHE to another folder."
            ) from None
        answers = (each.response for each in (error, error.__cause__) if isinstance(each, HfHubHTTPError))
        status = next((answer.status_code for answer in answers), None)
        if status in (401, 403, 404):
            raise InputError(
                f"{name} is no folder here, and the Hugging Face hub has no such model with a {last} that you may "
                f"read (HTTP {status}). Check the name and the revision. {_OFFLINE}"
            ) from None
        pinned = f" --revision {revision}" if revision else ""
        raise InputError(
            f"{name} is not on this machine, and cannot be downloaded ({type(error).__name__}). Where there is a "
            f"network, run `hf download {name}{pinned} --include '*.json' --include '*.safetensors' --local-dir DIR`, "
            f"copy DIR here and give --encoder DIR. {_OFFLINE}"
        ) from None


def locate(name: str, revision: str | None) -> Snapshot:
    """A local folder, or else a model of the hub, whose weights are left to `fetch_weights`."""
    folder = Path(name).expanduser()
    if (folder / CONFIG).is_file():
        found = Snapshot(str(folder.resolve()), _digest(folder), folder.resolve())
        if revision not in (None, found.revision):
            raise InputError(f"The files in {folder} have changed since they were used. Restore them, or fit anew.")
        return found
    from huggingface_hub import constants, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    unknown = InputError(f"{name} is neither a folder with a {CONFIG} nor a Hugging Face name, such as owner/model.")
    if folder.is_dir() or "/" not in name:
        raise unknown
    try:
        cached = try_to_load_from_cache(name, CONFIG, revision=revision)
    except HFValidationError:
        raise unknown from None
    except UnicodeError as error:
        raise InputError(f"{name} is damaged in {constants.HF_HUB_CACHE} ({error}). Remove it from there.") from None
    folder = Path(cached).parent if isinstance(cached, str) else _download(name, revision, CONFIG)
    return Snapshot(name, folder.name, folder)


def _sizes(snapshot: Snapshot) -> dict[str, int]:
    """Of the files that encoders read, if the hub's cache has their list, which `snapshot_download` saves first."""
    from huggingface_hub.utils import filter_repo_objects

    # `get_cached_repo_tree` reads it too, but importing that would add a third of a second to every command.
    try:
        listed = json.loads((snapshot.folder.parent.parent / "trees" / f"{snapshot.revision}.json").read_bytes())
        files = filter_repo_objects(listed["files"], allow_patterns=_READ, ignore_patterns=_OTHER_FORMATS)
        return {file: listed["files"][file]["size"] for file in files}
    except OSError, ValueError, LookupError, TypeError:
        return {}


def _seems_whole(snapshot: Snapshot) -> bool:
    """Without that list. transformers may have cached a sentence model without the files that state its pooling."""
    import huggingface_hub as hub

    present = {path.name for path in snapshot.folder.iterdir()}
    if WEIGHTS in present and TIMM in snapshot.settings(CONFIG):
        return True
    if WEIGHTS not in present or present.isdisjoint((TOKENIZER, PREPROCESSOR)):
        return False
    if MODULES in present:
        needs = {"Pooling": CONFIG, "Dense": WEIGHTS}
        steps = ((step["path"], step["type"].rpartition(".")[2]) for step in snapshot.settings(MODULES))
        return all((snapshot.folder / path / needs[kind]).is_file() for path, kind in steps if kind in needs)
    if PREPROCESSOR in present:
        return True
    # The hub's cache remembers that a file does not exist, so the hub is asked once.
    if hub.try_to_load_from_cache(snapshot.name, MODULES, revision=snapshot.revision) is None:
        with contextlib.suppress(InputError):
            _download(snapshot.name, snapshot.revision, MODULES)
            return False
    return True


def _complete(snapshot: Snapshot) -> None:
    """Download what the cache lacks, and what has been cut short in it. The hub's library looks only for names."""
    name, revision, folder = snapshot
    sizes = _sizes(snapshot)
    if not (all((folder / file).is_file() for file in sizes) if sizes else _seems_whole(snapshot)):
        _download(name, revision, WEIGHTS, settings=True)
    for file, size in sizes.items():
        if (folder / file).stat().st_size != size:
            log.warning(f"{folder / file} is damaged, and is downloaded again.")
            _download(name, revision, file, force=True)


def fetch_weights(snapshot: Snapshot) -> None:
    """Make sure that all of a model's files are in its folder."""
    if not snapshot.is_local:
        _complete(snapshot)
    if not (snapshot.folder / WEIGHTS).is_file():
        raise InputError(
            f"{snapshot.name} has no {WEIGHTS}. Pickled and sharded weights are not read: save them as one such file."
        )
