"""Reading audio files as mono samples at one rate."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from pyrospike.model.arrays import Floats
from pyrospike.model.errors import InputError

SUFFIXES = frozenset(
    {".aif", ".aiff", ".au", ".caf", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".w64"}
    | {".wav", ".wave"}
)
_MIN_RATE = 1000  # a header that claims less would swell to gigabytes when resampled
_BLOCK_FRAMES = 1 << 17
# libsndfile reads a cut-off file as far as it goes, and says so only in its log. A length of
# 2**31 - 1 or more is what a recorder writes when it cannot go back to fill the length in.
_SHORT_DATA = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be \d+\)", re.MULTILINE)
_UNKNOWN_LENGTH = 0x7FFF0000
_NO_END = re.compile("lacks an end-of-stream|ended unexpectedly|Junk after the last page")


def read_blocks(path: Path, rate: int) -> Iterator[Floats]:
    """The mean of a file's channels at `rate`, piece by piece. Full scale is 1.

    Damage raises InputError when it is reached, which may be after some blocks.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give a WAV, FLAC, Ogg or MP3 file.")
    try:
        with soundfile.SoundFile(os.fsencode(path)) as file:
            yield from _decode(file, path, rate)
    except (soundfile.SoundFileError, TypeError) as error:  # TypeError: headerless `.raw`
        cause = str(getattr(error, "error_string", error)).rstrip(".")
        raise InputError(
            f"{path}: not a whole audio file ({cause}). Copy it again, or convert it to WAV, "
            "FLAC, Ogg or MP3."
        ) from None


def read_audio(path: Path, rate: int) -> Floats:
    """A whole file, as `read_blocks` gives it."""
    return np.concatenate(list(read_blocks(path, rate)))


def _decode(file: soundfile.SoundFile, path: Path, rate: int) -> Iterator[Floats]:
    if file.samplerate < _MIN_RATE:
        raise InputError(f"{path}: {file.samplerate} Hz is too low a rate. Record at {rate} Hz.")
    resampler = soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
    frames = 0
    while len(block := file.read(_BLOCK_FRAMES, "float32", always_2d=True)):
        frames += len(block)
        if not np.isfinite(block).all():
            raise InputError(f"{path}: holds NaN or infinite samples. Export it again.")
        mono = block.mean(axis=1) if file.channels > 1 else block[:, 0]
        yield resampler.resample_chunk(mono) if resampler else mono
    if _cut_off(file, frames):
        raise InputError(
            f"{path}: cut off after {frames / file.samplerate:.2f} s. Copy or export it again."
        )
    if not frames:
        raise InputError(f"{path}: holds no samples. Record or export it again.")
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _cut_off(file: soundfile.SoundFile, frames_read: int) -> bool:
    log = file.extra_info
    if (short := _SHORT_DATA.search(log)) and int(short[1]) < _UNKNOWN_LENGTH:
        return True
    # An MP3 without a length tag only estimates its length.
    slack = 0.02 if file.format == "MP3" else 0
    return bool(_NO_END.search(log) or frames_read < file.frames * (1 - slack))
