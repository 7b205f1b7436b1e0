"""The Mel front end: librosa's defaults, with nothing that depends on the clip's maximum."""

from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from pyrospike.common.arrays import Floats
from pyrospike.common.files import cache_folder, write_whole
from pyrospike.common.threads import one_blas_thread
from pyrospike.data.audio.spec import MelFrontEnd

_FRAMES_AT_ONCE = 64  # keeps the spectra in the cache


@cache
def hann_window(frontend: MelFrontEnd) -> Floats:
    """The periodic Hann window."""
    spare = frontend.window - (taper := frontend.taper or frontend.window)
    hann = np.hanning(taper + 1)[:-1].astype(np.float32)
    return np.pad(hann, (spare // 2, spare - spare // 2))


@cache
def mel_filters(frontend: MelFrontEnd) -> Floats:
    """Triangles [band, FFT bin]: by default Slaney's, of equal area."""
    shape: dict[str, Any] = {
        "sr": frontend.rate,
        "n_fft": frontend.window,
        "n_mels": frontend.bands,
        "fmin": frontend.low_hz,
        "fmax": frontend.high_hz,
        "htk": frontend.htk,
        "norm": "slaney" if frontend.equal_area else None,
    }
    # Kept on disk, since importing librosa takes longer than all the rest of a prediction.
    kept = cache_folder() / "mel" / f"{'-'.join(map(str, shape.values()))}.f32"
    with suppress(OSError, ValueError):
        return np.fromfile(kept, np.float32).reshape(frontend.bands, frontend.window // 2 + 1)
    import librosa

    filters = librosa.filters.mel(**shape)
    with suppress(OSError):
        write_whole(kept, filters.tobytes())
    return filters


@one_blas_thread()  # or the last bit would depend on the number of cores
def mel_power(frontend: MelFrontEnd, sound: Floats) -> Floats:
    """Power [frame, band]. Frame i is centred on sample i * hop, with zeros beyond the ends."""
    padded = np.pad(sound.astype(np.float32, copy=False), frontend.window // 2)
    frames = sliding_window_view(padded, frontend.window)[:: frontend.hop]
    power = np.empty((len(frames), frontend.bands), np.float32)
    for at in range(0, len(frames), _FRAMES_AT_ONCE):
        part = slice(at, at + _FRAMES_AT_ONCE)
        spectrum = scipy.fft.rfft(frames[part] * hann_window(frontend), overwrite_x=True)
        power[part] = np.square(np.abs(spectrum)) @ mel_filters(frontend).T
    return power


def decibels(frontend: MelFrontEnd, power: Floats) -> Floats:
    lift = np.add if frontend.floor_added else np.maximum
    result: Floats = 10 * np.log10(lift(power, 10 ** (frontend.floor_db / 10)))
    return result


def log_mel(frontend: MelFrontEnd, sound: Floats) -> Floats:
    """Decibels [frame, band]: the network's input, for one clip."""
    return decibels(frontend, mel_power(frontend, sound))


def full_scale_db(frontend: MelFrontEnd) -> float:
    """The most that a band shows for a sine wave at full scale."""
    # Such a wave puts 3/32 window**2 into the bins around its frequency.
    return float(10 * np.log10(3 / 32 * frontend.window**2 * mel_filters(frontend).max()))


@cache
def band_shares(frontend: MelFrontEnd) -> Floats:
    """Weights that turn a frame's band powers into the mean square of its samples."""
    per_bin = 2 / (frontend.window * float(np.square(hann_window(frontend)).sum()))
    shares: Floats = per_bin / mel_filters(frontend).max(axis=1)
    return shares
