"""How a stream becomes alarms. `pyrospike listen` uses this, and the C gets it as tables."""

from enum import StrEnum

from pyrospike.data.audio.spec import (
    CUT_OFF,
    DEAD,
    MORE_FOLLOWS,
    OVERDRIVEN,
    SIZE_LIMIT,
    STEADY,
    MelFrontEnd,
)

HOP_SECONDS, MAX_HOP_SECONDS = 0.48, 3600  # the first is three hops of the CSNN; see `usual_hop`
SPARE_TIME = 1.25  # what a hop takes with a processor's part, over what the core takes
# From a sure fire's first window to its alarm: seconds of sound, or rows.
CONFIRM, MAX_CONFIRM = {"audio": 5.0, "sensors": 5.0}, 3600
FALL_PER_RISE = 2  # how much faster the evidence can fall than rise
CALM_WINDOWS = 6  # that must say no fire before the state is clear

# A microphone is dead when, for this long, every hop is stuck or spans fewer steps of 16-bit audio.
DEAD_SECONDS, DEAD_STEPS = 0.5, 2.5
# Or when every hop is fainter than FAINT_POWER for this long. Real sound is, for shorter times.
FAINT_SECONDS = 2.0
LOUD_SECONDS = 2.0  # of overdriven hops put a window in doubt; a bang or a call is shorter
PATIENCE_SECONDS = {"audio": 2.0, "sensors": 10.0}  # without input, before that is a fault
MIN_PATIENCE_SECONDS, MAX_PATIENCE_SECONDS = 0.01, 86400
LEVEL_FLOOR_DB = -120
MAX_LINE_BYTES = 8192
FROZEN_ROWS = 600  # this many equal rows in a row mean that the sensors have stopped
RAW_SUFFIXES = (".raw", ".pcm")
EXIT_ALARM, EXIT_FAULT = 1, 3  # after any alarm; else after any fault

FAULTS = {
    "DEAD": DEAD,
    "FROZEN": "the readings no longer change: check the sensors",
    "STALLED": "no input is arriving: check the recorder",
    "STEADY": STEADY,
    "OVERDRIVEN": OVERDRIVEN,
    "CUT_OFF": CUT_OFF,
    "MORE_FOLLOWS": MORE_FOLLOWS,
    "SIZE_LIMIT": SIZE_LIMIT,
    "BAD_ROW": "the row does not have one cell under each column name",
    "NOT_A_NUMBER": "is missing, or is not a plain number with a decimal point",
}


class Verdict(StrEnum):
    """What one window says."""

    FAULT = "fault"
    FIRE = "fire"
    NO_FIRE = "no fire"
    UNSURE = "unsure"  # no fire, by a sensor that has yet to show that it works


class State(StrEnum):
    """What the recent windows say together."""

    UNSURE = "unsure"
    CLEAR = "clear"
    FAULT = "fault"
    ALARM = "alarm"


def next_state(
    holds: bool, was_alarm: bool, enough_fire: bool, enough_safe: bool, fault: bool
) -> State:
    """A fault neither raises an alarm nor clears one."""
    clears = not holds and enough_safe and not fault
    if enough_fire or (was_alarm and not clears):
        return State.ALARM
    if fault:
        return State.FAULT
    return State.CLEAR if enough_safe else State.UNSURE


def exit_status(alarmed: bool, faulted: bool) -> int:
    if alarmed:
        return EXIT_ALARM
    return EXIT_FAULT if faulted else 0


def frames_in(seconds: float, rate: int, hop: int) -> int:
    """Rounded as the C rounds, and at least one."""
    return max(1, int(seconds * rate / hop + 0.5))


def faint_frames(frontend: MelFrontEnd) -> int:
    """At most one window, so that no window of faint noise alone gets a verdict."""
    return min(frames_in(FAINT_SECONDS, frontend.rate, frontend.hop), frontend.frames)


def loud_frames(frontend: MelFrontEnd) -> int:
    """At most those of the first window that follow sound, so that it can be in doubt too."""
    return min(frames_in(LOUD_SECONDS, frontend.rate, frontend.hop), frontend.frames - 1)
