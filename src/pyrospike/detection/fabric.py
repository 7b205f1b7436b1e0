"""A detector in the fabric: what to build for a model, and its integer model."""

from itertools import product

import numpy as np
from msgspec import structs
from numpy.lib.stride_tricks import sliding_window_view

from pyrospike.boards.device import Device
from pyrospike.common.arrays import Ints
from pyrospike.common.errors import InputError
from pyrospike.data.audio import fixed_mel
from pyrospike.data.audio.fixed_mel import DB_A_BIT, MOST_GAIN_DB, USUAL_GAIN_DB, FixedMel
from pyrospike.data.audio.spec import SHORTEST_FFT, MelFrontEnd
from pyrospike.detection import rules
from pyrospike.detection.alarm import rule_of
from pyrospike.detection.fixed_checks import checks_program
from pyrospike.detection.follower import usual_hop
from pyrospike.detection.rules import State
from pyrospike.graph.hops import HopNetwork
from pyrospike.graph.network import Network
from pyrospike.graph.program import FRACTION
from pyrospike.hw.blocks.logic import shape_of
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import BUS_BITS
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.i2s import FRAME_CLOCKS, LEAST_DIVIDER, RATES_HZ
from pyrospike.hw.microphone.judge import Judging
from pyrospike.hw.microphone.spread import measured_samples, spread_of
from pyrospike.model.trained import FloatModel

RATE_TOLERANCE = 0.025  # less than half a semitone
_STATES = State.ALARM, State.FAULT, State.CLEAR, State.UNSURE


def fixed_front_end(model: FloatModel, network: Network, gain_db: int | None = None) -> FixedMel:
    mel, form = model.frontend, network.whole.input
    gain_db = USUAL_GAIN_DB if gain_db is None else gain_db
    if not (isinstance(mel, MelFrontEnd) and model.is_detector):
        raise InputError("--microphone needs a detector of sound, with a Mel front end.")
    if form.sample_shape != (mel.frames, mel.bands, 1):
        raise InputError("--microphone needs a network that takes the frames as rows, not steps.")
    if not mel.suits_our_ffts:
        raise InputError(
            f"--microphone needs a window of a power of two, from {SHORTEST_FFT} samples, "
            f"not {mel.window}."
        )
    if gain_db not in range(0, MOST_GAIN_DB + 1, DB_A_BIT):
        raise InputError(f"--gain must be a multiple of {DB_A_BIT} dB, from 0 to {MOST_GAIN_DB}.")
    fields = structs.asdict(mel)
    fields.update(gain_db=gain_db, code_step=form.step, code_offset=form.offset)
    return FixedMel(**fields)


def listener_design(
    model: FloatModel,
    network: Network,
    device: Device,
    clock_mhz: float,
    gain_db: int | None = None,
) -> ListenerDesign:
    """For a streaming `network`. Raises InputError if it cannot keep up at that clock."""
    frontend = fixed_front_end(model, network, gain_db)
    assert isinstance(network, HopNetwork)
    hop = usual_hop(model, network)
    every = rules.frames_in(hop, frontend.rate, frontend.hop)
    if frontend.frames - network.reach >= every:
        raise InputError(
            f"the network ignores a clip's last {frontend.frames - network.reach} frames, which is "
            "too many for --microphone. Shorten its clip."
        )
    lead_frames = network.hops_to_fill * network.hop - network.reach
    design = ListenerDesign(
        frontend=frontend,
        form=network.input,
        lead_frames=lead_frames,
        checks=checks_program(frontend, lead_frames, every),
        judging=_judging(model, network, hop, every // network.hop),
        patience_seconds=rules.PATIENCE_SECONDS["audio"],
        clock_hz=clock_mhz * 1e6,
        storage=Storage(device),
    )
    _check_clock(design)
    return design


def _judging(model: FloatModel, network: Network, hop: float, every: int) -> Judging:
    rule, scores = rule_of(model, hop), network.vertices[-1].output
    facts = [each[::-1] for each in product((False, True), repeat=4)]
    return Judging(
        skipped=network.hops_to_fill - 1,
        every=every,
        classes=network.classes,
        alarm_class=network.alarm,
        score_bits=min(shape_of(min(scores.low, -1), scores.high).width, BUS_BITS),
        margin=rule.margin,
        rise=rule.rise,
        fall=rule.fall,
        limit=rule.limit,
        calm_windows=rule.calm_windows,
        states=tuple(map(str, _STATES)),
        next_states=tuple(_STATES.index(rules.next_state(True, *each)) for each in facts),
    )


def _check_clock(design: ListenerDesign) -> None:
    rate, frontend = design.frontend.rate, design.frontend
    if not any(low <= rate <= high for low, high in RATES_HZ):
        ranges = " or ".join(f"{low:,} to {high:,}" for low, high in RATES_HZ)
        raise InputError(f"an I2S microphone runs at {ranges} Hz, not at the model's {rate:,}.")
    step_mhz = rate * FRAME_CLOCKS / 1e6
    least = max(LEAST_DIVIDER, -(-design.busy_cycles // (frontend.hop * FRAME_CLOCKS)))
    if design.divider < least:
        raise InputError(
            f"the front end needs a clock of {least * step_mhz:g} MHz or more. Raise --clock."
        )
    in_range = any(low <= design.rate <= high for low, high in RATES_HZ)
    if abs(design.rate / rate - 1) > RATE_TOLERANCE or not in_range:
        raise InputError(
            f"this clock would run the microphone at {design.rate:,.0f} Hz, not {rate:,}. Give a "
            f"--clock near to a multiple of {step_mhz:g} MHz."
        )


class HearingModel:
    """What `Hearing` makes of a microphone's words, from the first that it does not ignore."""

    def __init__(self, frontend: FixedMel, lead_frames: int, every: int) -> None:
        self._frontend, self._checks = frontend, checks_program(frontend, lead_frames, every)
        self._memory = np.array(self._checks.memory, np.int64)
        self._held: Ints = np.zeros(frontend.window // 2 + lead_frames * frontend.hop, np.int64)

    def hear(self, words: Ints) -> tuple[Ints, Ints]:
        """The levels [frame, band] and the checks [frame] of the frames that `words` complete."""
        frontend, measured = self._frontend, measured_samples(self._frontend)
        held = np.concatenate([self._held, fixed_mel.amplified(frontend, words)])
        levels = fixed_mel.band_levels(frontend, held)
        self._held = held[len(levels) * frontend.hop :]
        if not len(levels):
            return levels, np.zeros(0, np.int64)
        frames = sliding_window_view(held, frontend.window)[:: frontend.hop]
        inputs = np.hstack([spread_of(frames[:, measured.start : measured.stop]), levels])
        return levels, self._checks.run(inputs, self._memory) >> FRACTION
