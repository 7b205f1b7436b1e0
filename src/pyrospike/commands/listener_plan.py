"""`--microphone`: what a listener adds to a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from pyrospike.boards.catalog import Board, board_names, load_board
from pyrospike.boards.resources import Resources
from pyrospike.common.errors import InputError
from pyrospike.hw.manifest import Microphone, MicrophoneRecord
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.i2s import FRAME_CLOCKS, LEAST_DIVIDER
from pyrospike.hw.plan.estimate import StageEstimate
from pyrospike.hw.plan.planner import LUT_ERROR, Plan
from pyrospike.results import MicrophoneFacts


@dataclass(frozen=True)
class MicrophoneOptions:
    kind: Microphone
    gain_db: int | None


def microphone_options(
    microphone: Microphone | None,
    gain_db: int | None,
    board: Board,
    *,
    own_clock_mhz: float,
    other_options: Sequence[str],
) -> MicrophoneOptions | None:
    """`own_clock_mhz` is that of the board's file, and `other_options` are those that were given
    and cannot go with a microphone."""
    if microphone is None:
        if gain_db is not None:
            raise InputError("--gain is a microphone's. Add --microphone i2s.")
        return None
    if microphone != "i2s":
        raise InputError(f"the microphone must be i2s, not {microphone!r}.")
    if other_options:
        raise InputError(f"a device with --microphone is complete. Leave out {other_options[0]}.")
    if not board.pins:
        wired = ", ".join(name for name in board_names() if load_board(name).pins)
        raise InputError(
            f"{board.title} has no pins for a microphone. Choose one of {wired}, or give a board "
            "file with `[pins]`."
        )
    if not board.family.processor and board.clock_mhz != own_clock_mhz:
        raise InputError(
            f"the sample rate comes from the {own_clock_mhz:g} MHz oscillator of {board.title}. "
            "Leave out --clock, or give a board file with another `clock_mhz`."
        )
    return MicrophoneOptions(microphone, gain_db)


def room_beside(listener: ListenerDesign, budget: Resources) -> Resources:
    return budget + _at_most(listener) * -1


def _at_most(listener: ListenerDesign) -> Resources:
    return listener.cost + Resources(lut=listener.cost.lut * LUT_ERROR)


def require_room(plans: list[Plan], listener: ListenerDesign, board: Board) -> None:
    if any(plan.fits(room_beside(listener, board.budget)) for plan in plans):
        return
    own, budget = _at_most(listener), board.budget
    core = min(
        (plan.at_most for plan in plans), key=lambda each: max((each + own).shares(budget).values())
    )
    units = {name: (name.upper(), 1.0) for name in budget.__struct_fields__}
    units["bram36"] = "block RAMs", board.fabric.block_ram_size
    lacks = []
    for name, (unit, size) in units.items():
        first, second, allowed = (getattr(each, name) / size for each in (core, own, budget))
        if first + second > allowed:
            lacks.append(
                f"{first + second:,.0f} {unit} where it may take {allowed:,.0f} ({first:,.0f} for "
                f"the network and {second:,.0f} for the front end and the alarm)"
            )
    smaller = ", or train a smaller network" if own.fits(budget) else ""
    raise InputError(
        f"the device does not fit: it needs up to {', and '.join(lacks)}. Choose a larger "
        f"board{smaller}."
    )


def listener_estimate(listener: ListenerDesign) -> StageEstimate:
    """Its cycles are those of a hop, like the core's."""
    cycles = listener.busy_cycles * listener.form.shape[0]
    return StageEstimate("listener", "I2S, FFT, Mel, checks, alarm", cycles, listener.cost)


def microphone_record(listener: ListenerDesign, plan: Plan) -> MicrophoneRecord:
    frontend = listener.frontend
    busy = max(plan.interval, listener_estimate(listener).busy_cycles)
    bit_clocks = listener.hop_cycles // listener.divider  # in a hop
    divider = max(LEAST_DIVIDER, ceil(busy / bit_clocks))
    return MicrophoneRecord(
        kind="i2s",
        gain_db=frontend.gain_db,
        sample_rate_hz=listener.rate,
        lowest_clock_mhz=divider * FRAME_CLOCKS * frontend.rate / 1e6,
        resources=listener.cost,
    )


def microphone_facts(record: MicrophoneRecord) -> MicrophoneFacts:
    return {
        "kind": record.kind,
        "gain_db": record.gain_db,
        "sample_rate_hz": round(record.sample_rate_hz),
        "lowest_clock_mhz": record.lowest_clock_mhz,
    }
