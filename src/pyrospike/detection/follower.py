"""The integer model on one input's windows. Like a streaming core, it takes only what is new."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from math import lcm

import numpy as np

from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection import rules
from pyrospike.detection.window import Window
from pyrospike.graph import integer
from pyrospike.graph.decision import Results
from pyrospike.graph.hops import HopNetwork, in_hops
from pyrospike.graph.network import Network
from pyrospike.graph.node import StreamState
from pyrospike.model.trained import FloatModel


def _in_hops_of_frames(model: FloatModel, network: Network) -> HopNetwork | None:
    """As `build --stream` would have it, if its rows are the frames of sound."""
    mel, whole = model.frontend, network.whole
    if isinstance(mel, MelFrontEnd) and whole.input.sample_shape == (mel.frames, mel.bands, 1):
        with suppress(InputError):
            if isinstance(hops := in_hops(whole), HopNetwork):
                return hops
    return None


def usual_hop(model: FloatModel, network: Network) -> float:
    """The seconds between windows of sound: the multiple of a streaming core's hop that is nearest
    to `HOP_SECONDS`, whether or not the core is built to stream."""
    if not (hops := _in_hops_of_frames(model, network)):
        return rules.HOP_SECONDS
    samples = hops.hop * model.mel.hop
    return rules.frames_in(rules.HOP_SECONDS, model.mel.rate, samples) * samples / model.mel.rate


class Follower:
    """Its results are those of the whole windows, which are mostly `hop` seconds apart.

    A stream's windows must be a multiple of the model's own hop apart. At any other `hop`, they
    take turns in several streams.
    """

    def __init__(self, model: FloatModel, network: Network, hop: float) -> None:
        self.network = self._runs_as = network.whole
        self._streams: dict[int, StreamState] = defaultdict(StreamState)  # by phase
        self._last_ends: dict[int, int] = {}
        if (hops := _in_hops_of_frames(model, network)) and hops.reach <= model.mel.frames:
            frames = rules.frames_in(hop, model.mel.rate, model.mel.hop)
            self._runs_as = hops.with_hop(lcm(frames, hops.hop))

    def run(self, windows: Sequence[Window], margin: int) -> Results:
        """The windows have features, and follow those of earlier calls."""
        network = self._runs_as
        if not isinstance(network, HopNetwork):
            features = np.array([window.features for window in windows])
            return integer.run(network, _encoded(network, features), margin)
        by_phase: dict[int, list[int]] = defaultdict(list)
        for at, window in enumerate(windows):
            by_phase[window.frames % network.hop].append(at)
        parts = [
            self._run_stream(network, phase, [windows[at] for at in places], margin)
            for phase, places in by_phase.items()
        ]
        return _chosen(Results.joined(parts), np.concatenate([*by_phase.values()]).argsort())

    def _run_stream(
        self, network: HopNetwork, phase: int, windows: list[Window], margin: int
    ) -> Results:
        """A window that does not follow the last fills the stream anew, so no older row counts."""
        hop, reach, hops = network.hop, network.reach, []
        for window in windows:
            assert window.features is not None
            if self._last_ends.get(phase) == window.frames - hop:
                hops.append(_encoded(network, window.features[reach - hop : reach]))
            else:
                hops.append(network.packets_of(_encoded(self.network, window.features)))
            self._last_ends[phase] = window.frames
        results = integer.run(network, np.concatenate(hops), margin, self._streams[phase])
        return _chosen(results, np.cumsum([len(each) for each in hops]) - 1)


def _encoded(network: Network, features: Floats) -> Ints:
    return network.input.encode(features).reshape(-1, *network.input.sample_shape)


def _chosen(results: Results, places: Ints) -> Results:
    return Results(*(column[places] for column in vars(results).values()))
