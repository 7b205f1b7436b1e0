"""Dividing recordings between training and validation. A test split is never opened."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pyrospike.model.audio.dataset import Part, list_recordings, split_folders
from pyrospike.model.audio.recording import Recording
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.model.classes import caseless, plain
from pyrospike.model.errors import InputError
from pyrospike.model.sensors.table import SEPARATORS, split_rows

VALIDATION_SHARE = 0.15


def training_parts(frontend: MelFrontEnd, data: Path) -> tuple[Part, Part | None]:
    """What may be trained on, and DATA's own validation split if it has one."""
    splits = split_folders(data)
    if splits and "train" not in splits:
        raise InputError(f"{data}: has {', '.join(splits)} but no train/ folder. Add one.")
    validation = list_recordings(frontend, splits["val"]) if "val" in splits else None
    return list_recordings(frontend, splits.get("train", data)), validation


def split_recordings(
    frontend: MelFrontEnd, data: Path, group: Path | None, seed: int
) -> tuple[Part, Part]:
    """DATA's own splits, or whole groups held out. By default a recording is its own group."""
    train, validation = training_parts(frontend, data)
    if validation and group:
        raise InputError(f"{data}: has a validation folder already. Leave out --group.")
    if validation:
        return train, validation
    recordings = train.recordings
    groups = read_groups(group, recordings) if group else [each.name for each in recordings]
    held = _held_out(groups, [recording.label for recording in recordings], seed)
    kept, unseen = (
        [each for each, name in zip(recordings, groups, strict=True) if (name in held) == side]
        for side in (False, True)
    )
    unit = "groups" if group else "recordings"
    return Part(kept, train.source), Part(unseen, f"{len(held)} {unit} held out of {data}")


def _held_out(groups: Sequence[str], labels: Sequence[str], seed: int) -> set[str]:
    """Some groups of each class, but never the last that a class has left to train on."""
    members: dict[str, set[str]] = {}
    for group, label in zip(groups, labels, strict=True):
        members.setdefault(label, set()).add(group)
    held: set[str] = set()
    rng = np.random.default_rng(seed)
    for own in sorted(members.values(), key=len):
        for group in rng.permutation(sorted(own)).tolist():
            wanted = len(own & held) < VALIDATION_SHARE * len(own)
            if wanted and all(other - held - {group} for other in members.values()):
                held.add(group)
    return held


def read_groups(path: Path, recordings: Sequence[Recording]) -> list[str]:
    """Each recording's group, from a CSV file with a column of file names."""
    cure = "Give a UTF-8 CSV file with a row `file name,group` for each recording."
    try:
        text = path.read_text("utf-8-sig")
        tables = [[cells for _, cells in split_rows(text, each)] for each in SEPARATORS]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read ({error}). {cure}") from None
    names = [_names_of(recording) for recording in recordings]
    listed = max(
        (listing for rows in tables for listing in _listings(rows)),
        key=lambda listing: sum(any(name in listing for name in own) for own in names),
        default={},
    )
    groups: list[str] = []
    for recording, own in zip(recordings, names, strict=True):
        found = next((listed[name] for name in own if name in listed), set())
        if len(found) != 1:
            raise InputError(f"{path}: gives {len(found)} groups for {recording.name}. {cure}")
        groups.extend(found)
    return groups


def _names_of(recording: Recording) -> list[str]:
    """The tails of its path, the longest first, with and without the extension."""
    parts = Path(caseless(recording.name)).parts
    tails = [Path(*parts[start:]) for start in range(len(parts))]
    return [form.as_posix() for tail in tails for form in (tail, tail.with_suffix(""))]


def _listings(rows: Sequence[list[str]]) -> Iterator[dict[str, set[str]]]:
    """The groups of each file, for each column that may hold the files' names.

    The group is in the column headed `group`, else in the next one, or in the first of two.
    """
    width = max(map(len, rows), default=0)
    headed = [at for row in rows for at, cell in enumerate(row) if plain(cell) == "group"]
    for files in range(width):
        groups = headed[0] if headed else 1 - files if width == 2 else files + 1
        listing: dict[str, set[str]] = {}
        for row in rows:
            if files != groups and max(files, groups) < len(row) and row[groups]:
                name = Path(caseless(row[files]).replace("\\", "/")).as_posix()
                listing.setdefault(name, set()).add(plain(row[groups]))
        yield listing
