"""Rows of tables, as a trained model takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyrospike.boards.handoff import CoreFacts
from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.classes import fingerprints, seen_before
from pyrospike.data.folders import all_folders, chosen_folder, split_folders
from pyrospike.data.samples import Samples
from pyrospike.data.sensors.dataset import require_whole
from pyrospike.data.sensors.labels import class_indices, find_label
from pyrospike.data.sensors.reader import read_blocks
from pyrospike.data.sensors.runs import RunFile, list_runs
from pyrospike.data.sensors.spec import SensorFrontEnd
from pyrospike.data.sensors.table import Table
from pyrospike.detection.readings import ReadingsJudge
from pyrospike.detection.rows import row_windows
from pyrospike.detection.window import Watch, Window
from pyrospike.frontends import StreamOptions
from pyrospike.model.trained import FloatModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOURCE, UNIT, LEVEL = "sensors", "row", "largest scaled\nreading"
_SPLITS = {"all": "all rows", "train": "rows trained on", "test": "rows not trained on"}


def as_maps(scaled: Floats) -> Floats:
    """[row, feature] as [row, 1, feature, 1]."""
    return scaled[:, np.newaxis, :, np.newaxis]


class _Rows:
    """Gathers the rows of runs, with what is wrong with them."""

    def __init__(self, frontend: SensorFrontEnd) -> None:
        self._frontend = frontend
        self._scaled: list[Floats] = []
        self._names: list[str] = []
        self._faults: dict[int, str] = {}
        self._doubts: dict[int, str] = {}

    def read(self, path: Path, whole: bool) -> Iterator[tuple[Table, Floats]]:
        """Also hands on each block. With `whole`, a missing reading is an error."""
        features, judge = self._frontend.features, ReadingsJudge(self._frontend)
        names, first = self._names, len(self._names)
        unread: dict[int, str] = {}
        for table in read_blocks(path, features):
            readings, missing = table.readings(features)
            found, start = judge.judge(readings), len(names)
            names += table.places()
            unread |= {start + row: fault for row, fault in missing.items()}
            for kept, causes in (self._faults, found.faults), (self._doubts, found.doubts):
                kept |= {start + row: f"{names[start + row]}: {why}" for row, why in causes.items()}
            self._scaled.append(self._frontend.scale(readings))
            yield table, readings
        if whole or len(unread) == len(names) - first > 1:  # the table is in the wrong form
            require_whole(unread)
        self._faults |= unread

    def samples(self, source: str, y: Ints | None, trained_on: frozenset[int]) -> Samples:
        x = as_maps(np.concatenate(self._scaled))
        return Samples(x, self._names, y, source, trained_on, self._faults, self._doubts)


def read_labelled(model: FloatModel, data: Path, split: str | None) -> Samples:
    """Without split folders, the splits follow what the model was trained on."""
    if split_folders(data):
        folder = chosen_folder(data, split)
        return _labelled(model, [folder] if folder else all_folders(data), folder or data, "all")
    if (split or "all") not in _SPLITS:
        raise InputError(f"{data}: has no split {split!r}. Choose from: {', '.join(_SPLITS)}.")
    return _labelled(model, [data], data, split or "all")


def _labelled(model: FloatModel, places: list[Path], data: Path, split: str) -> Samples:
    rows, labels, prints = _Rows(model.sensors), [], []
    for run in list_runs(*places):
        for table, readings in rows.read(run.path, whole=True):
            column = _label_column(model.sensors, table, run)
            labels.append(class_indices(table, run, column, model.classes, model.merged))
            prints.append(fingerprints(readings))
    seen = seen_before(np.concatenate(prints), model.trained_on)
    samples = rows.samples(f"{_SPLITS[split]} of {data}", np.concatenate(labels), seen)
    if split == "all":
        return samples
    kept = sorted(seen if split == "train" else set(range(len(samples))) - seen)
    if not kept:
        cure = ", or train with --no-refit" if split == "test" else ""
        raise InputError(f"{data}: has no {_SPLITS[split]}. Leave out --split{cure}.")
    return samples.at(kept)


def _label_column(frontend: SensorFrontEnd, table: Table, run: RunFile) -> str:
    """The one of training if it is there; else it is found as training would find it."""
    if frontend.label and table.matches(frontend.label):
        return frontend.label
    try:
        return find_label(table, run)
    except InputError:
        name = frontend.label or "label"
        raise InputError(
            f"{table.path}: has no column {name!r}. Add it, or put the file in a class folder."
        ) from None


def read_unlabelled(model: FloatModel, files: Sequence[Path]) -> Samples:
    """A missing reading is scaled to full scale, so every engine flags its row too."""
    rows = _Rows(model.sensors)
    for run in list_runs(*files):
        for _ in rows.read(run.path, whole=False):
            pass
    return rows.samples("all rows", None, frozenset())


def synthesize(model: FloatModel, count: int) -> Samples:
    """Scaled readings have unit variance, so these are spread like real ones, but independent."""
    features = len(model.sensors.features)
    scaled = np.random.default_rng(0).standard_normal((count, features))
    names = [f"synthetic row {row + 1}" for row in range(count)]
    return Samples(as_maps(scaled), names, source="synthetic readings")


def windows(model: FloatModel, name: str, options: StreamOptions, watch: Watch) -> Iterator[Window]:
    return row_windows(model.sensors, name, options.frozen, watch)


def add_facts(model: FloatModel, facts: CoreFacts) -> CoreFacts:
    centres = tuple(scale.centre for scale in model.sensors.scales)
    return replace(facts, features=model.sensors.features, usual_readings=centres)


def draw(model: FloatModel, x: Floats, axes: "Axes") -> None:
    places = range(x.size)
    axes.bar(places, x.ravel(), color="dimgrey")
    axes.set_xticks(places, model.sensors.features, rotation=30, parse_math=False)
    axes.set(ylabel="scaled reading")
