"""The user's cache of tools, simulators and synthesis results."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from pyrospike.model.errors import ToolError
from pyrospike.model.files import cache_folder

SPARE_FOLDERS = Path("/var/tmp")


def plainly_named(folder: Path) -> Path:
    """Make and conda's programs fail under a path with spaces or quotes, so it gets a stand-in."""
    if re.fullmatch(r"[\w/.+@-]+", str(folder.resolve())):
        return folder.resolve()
    spare = SPARE_FOLDERS / f"pyrospike-{os.getuid()}"
    spare.mkdir(0o700, exist_ok=True)
    if (status := spare.lstat()).st_uid != os.getuid() or status.st_mode & 0o022:
        raise ToolError(
            f"{folder}: Verilator cannot work under this name, and {spare} is not yours alone. "
            "Set PYROSPIKE_CACHE and TMPDIR to paths without spaces."
        )
    return spare


def cached(
    kind: str, key: Iterable[bytes | str], make: Callable[[Path], None], root: Path | None = None
) -> Path:
    """The folder that `make` fills, made once for each key however many processes ask."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    folder = (root or cache_folder().absolute()) / kind / digest.hexdigest()[:20]
    complete = folder / ".complete"
    if not complete.exists():
        with FileLock(folder.with_suffix(".lock")):
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                make(folder)
                complete.touch()
    return folder
