"""What the simulations find, as `verify` reports it."""

from typing import TypedDict


class BenchResult(TypedDict):
    """Of one cocotb test."""

    test: str
    failure: str | None


class SoakResult(TypedDict):
    probed_samples: int  # without pauses, with every layer compared
    samples: int  # whose result was exactly right
    bad_packets: int  # whose result was flagged
    resets: int
    packets_dropped_by_resets: int
    cycles: int
    failure: str | None


class FaultResult(TypedDict):
    """Of one fault that was injected under the driver."""

    fault: str
    report: str
    reported: bool
    recovered: bool | None  # None at the start, where the right thing is to refuse


class WindowComparison(TypedDict):
    """The detector's lines and exit status against Python's."""

    windows: int
    mismatches: int
    first_mismatch: str | None


class CodeComparison(TypedDict):
    """The C front end's codes against Python's."""

    data: str
    samples: int
    codes: int
    different_codes: int
    largest_difference: int
    changed_decisions: int


class SceneResult(TypedDict):
    """Of some sound, played to a listener's I2S wires. Times are in seconds of that sound."""

    scene: str
    seconds: float
    codes: int
    windows: int
    alarm_at: float | None
    fault_at: float | None
    mismatches: int
    first_mismatch: str | None
