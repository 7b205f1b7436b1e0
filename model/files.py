"""Writing files so that a failure leaves the earlier version whole."""

import os
from pathlib import Path


def write_whole(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
