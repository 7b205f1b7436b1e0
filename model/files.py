"""Writing files so that a failure leaves the earlier version whole."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from pyrospike.model.errors import InputError

_LISTING = ".pyrospike-files"


def cache_folder() -> Path:
    return Path(os.environ.get("PYROSPIKE_CACHE") or platformdirs.user_cache_dir("pyrospike"))


def write_whole(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_folder(folder: Path, files: Mapping[str, bytes | str]) -> None:
    """Make `files` this program's share of `folder`, leaving every other file alone.

    A list in the folder has the digests of what we wrote. Those files that are no longer wanted
    go; a foreign or edited file in the way stops everything. Nothing is replaced until all is
    written.
    """
    listing = folder / _LISTING
    ours = set(listing.read_text().splitlines()) if listing.is_file() else set()
    names = {entry.partition(" ")[2] for entry in ours}
    for name in names | files.keys():
        if (folder / name).exists() and _entry(folder, name) not in ours:
            cause = "was edited" if name in names else "exists, and pyrospike did not write it"
            raise InputError(f"{folder / name}: {cause}. Move it, or choose another output folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
        for name, content in files.items():
            write_whole(Path(drafts, name), content)
        new = {_entry(Path(drafts), name) for name in files}
        write_whole(listing, "\n".join(sorted(ours | new)))
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(drafts, name).replace(folder / name)
    for name in names - files.keys():
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    write_whole(listing, "\n".join(sorted(new)))


def _entry(folder: Path, name: str) -> str:
    return f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()} {name}"
