"""The user's cache of tools, simulators and synthesis results."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from pyrospike.model.files import cache_folder


def cached(kind: str, key: Iterable[bytes | str], make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills, made once for each key however many processes ask."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    folder = cache_folder().absolute() / kind / digest.hexdigest()[:20]
    complete = folder / ".complete"
    if not complete.exists():
        with FileLock(folder.with_suffix(".lock")):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                make(folder)
                complete.touch()
    return folder
