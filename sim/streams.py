"""Samples as the firmware takes them: 16-bit sound, or rows of readings."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.arrays import Floats, Ints
from pyrospike.data.audio import synthetic
from pyrospike.data.audio.dataset import find_part
from pyrospike.data.audio.mel import log_mel
from pyrospike.data.audio.recording import first_clip
from pyrospike.data.audio.spec import PCM_FULL_SCALE, MelFrontEnd
from pyrospike.data.folders import all_folders, chosen_folder, split_folders
from pyrospike.data.samples import evenly_spaced
from pyrospike.data.sensors.reader import read_blocks
from pyrospike.data.sensors.runs import list_runs
from pyrospike.data.sensors.spec import SensorFrontEnd
from pyrospike.detection.limits import limits_of
from pyrospike.detection.rows import row_windows
from pyrospike.detection.rules import DEAD_SECONDS, frames_in
from pyrospike.detection.sound import sound_windows
from pyrospike.detection.window import Window
from pyrospike.graph.inputs import InputFormat
from pyrospike.hw.layout import input_layout

SYNTHETIC_CLIPS, SYNTHETIC_ROWS = 4, 100


def to_pcm(sound: Floats) -> NDArray[np.int16]:
    return np.rint(sound * PCM_FULL_SCALE).clip(-PCM_FULL_SCALE, PCM_FULL_SCALE - 1).astype("<i2")


@dataclass(frozen=True)
class Clips:
    frontend: MelFrontEnd
    inputs: NDArray[np.int16]  # [clip, sample]
    source: str

    def features(self) -> Iterable[Floats]:
        """From the Python front end."""
        return (log_mel(self.frontend, clip / np.float32(PCM_FULL_SCALE)) for clip in self.inputs)

    @property
    def _period(self) -> int:
        """In samples. Each window is then one clip, with silence beyond its ends."""
        frontend = self.frontend
        return ceil((frontend.clip_samples + frontend.window // 2) / frontend.hop) * frontend.hop

    @property
    def hop(self) -> float:
        return self._period / self.frontend.rate

    def write(self, path: Path, chosen: Iterable[int]) -> list[str]:
        """Returns the detector's options for that file."""
        frontend = self.frontend
        gap = np.zeros(self._period - frontend.clip_samples, "<i2")
        with path.open("wb") as file:
            for number, at in enumerate(chosen):
                if number:
                    file.write(gap.tobytes())
                file.write(self.inputs[at].tobytes())
        return ["--rate", str(frontend.rate), "--hop", str(self.hop)]

    def windows(self, path: Path) -> Iterator[Window]:
        """Python's, of the file that `write` made."""
        return sound_windows(self.frontend, str(path), self.hop, self.frontend.rate)


@dataclass(frozen=True)
class Scene:
    """Clips in a row, for a core that keeps its rows. In between, the microphone dies."""

    clips: Clips
    hop: float  # seconds

    def write(self, path: Path, chosen: Iterable[int]) -> list[str]:
        """It has three windows before the fault and at least as many after, all a hop apart."""
        mel = self.clips.frontend
        hop = frames_in(self.hop, mel.rate, mel.hop) * mel.hop
        first = mel.clip_samples + 2 * hop
        silence = np.zeros(ceil(2 * DEAD_SECONDS * mel.rate / hop) * hop, "<i2")
        sound = self.clips.inputs[[*chosen]].ravel()
        later_hops = ceil(max(len(sound) - first, first + hop) / hop)
        sound = np.resize(sound, first + later_hops * hop)
        np.concatenate([sound[:first], silence, sound[first:]]).tofile(path)
        return ["--rate", str(mel.rate)]

    def windows(self, path: Path) -> Iterator[Window]:
        return sound_windows(self.clips.frontend, str(path), self.hop, self.clips.frontend.rate)


@dataclass(frozen=True)
class Rows:
    frontend: SensorFrontEnd
    inputs: NDArray[Any]  # [row, feature]
    source: str
    hop = 1.0  # rows

    def features(self) -> Iterable[Floats]:
        return list(self.frontend.scale(self.inputs))

    def write(self, path: Path, chosen: Iterable[int]) -> list[str]:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([self.frontend.features, *self.inputs[[*chosen]].tolist()])
        return ["--frozen", "0"]

    def windows(self, path: Path) -> Iterator[Window]:
        return row_windows(self.frontend, str(path), 0)


def read_clips(
    frontend: MelFrontEnd, data: Path | None, split: str | None = None, limit: int | None = None
) -> Clips:
    """The first clip of each recording. Synthetic clips stand in where the data holds no sound."""
    if data is not None:
        part = find_part(frontend, data, split)
        sounds = [each for each in part.recordings if each.features is None]
        starts = (first_clip(frontend, sounds[at]) for at in evenly_spaced(len(sounds), limit))
        if clips := [to_pcm(clip) for clip in starts if clip is not None]:
            return Clips(frontend, np.array(clips), part.source)
    rng, makers = np.random.default_rng(2), (synthetic.crackle, synthetic.near_miss)
    clips = [
        to_pcm(0.01 * makers[at % 2](rng, frontend.clip_samples, frontend.rate))
        for at in range(limit or SYNTHETIC_CLIPS)
    ]
    return Clips(frontend, np.array(clips), "synthetic clips")


def read_rows(
    frontend: SensorFrontEnd, data: Path | None, limit: int | None = None, split: str | None = None
) -> Rows:
    if data is None:
        centres, spreads = np.array([(s.centre, s.spread) for s in frontend.scales]).T
        size = limit or SYNTHETIC_ROWS, len(centres)
        readings = centres + spreads * np.random.default_rng(2).uniform(-1, 1, size)
        least, most = np.array([(each.least, each.most) for each in limits_of(frontend)]).T
        return Rows(frontend, readings.clip(least, most), "synthetic readings")
    folder = chosen_folder(data, split) if split_folders(data) else None
    runs = list_runs(folder) if folder else list_runs(*all_folders(data))
    blocks = (table for run in runs for table in read_blocks(run.path, frontend.features))
    readings = np.concatenate([table.readings(frontend.features)[0] for table in blocks])
    return Rows(frontend, readings[evenly_spaced(len(readings), limit)], f"rows of {data}")


def packet_codes(words: NDArray[np.uint32], form: InputFormat) -> Ints:
    """A sample of codes for each of the C front end's packets."""
    layout = input_layout(form)
    beats = words.reshape(-1, 1).view(form.dtype)[:, : layout.lanes * layout.group]
    return layout.unpack(beats).reshape(len(words), *form.sample_shape)
