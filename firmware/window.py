"""What the host's front ends hand on, as `detection/window.h` does on the board."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from math import nan
from pathlib import Path
from typing import cast

from pyrospike.model.arrays import Floats
from pyrospike.model.errors import InputError

STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Window:
    """It has either features or a fault."""

    position: float  # seconds of sound at its end, or the row's line number
    level: float = nan
    features: Floats | None = None
    fault: str = ""


def shown_name(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name


@contextmanager
def open_bytes(name: str) -> Iterator[BufferedReader]:
    if name == STANDARD_INPUT:
        yield cast(BufferedReader, sys.stdin.buffer)
        return
    try:
        file = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}. Give a file, or - for a pipe.") from None
    with file:
        yield file
