"""The checks of the sound, as a formula for the fabric.

They are those of `sound.py` and `data/audio/monitor.py`, with the same constants. The formula has
no division or root, so each rule is multiplied out. It runs once for each frame.
"""

from functools import reduce
from math import sqrt
from operator import or_

import numpy as np

from pyrospike.data.audio import monitor
from pyrospike.data.audio.fixed_mel import LEVEL_FRACTION, SAMPLE_BITS, FixedMel
from pyrospike.data.audio.monitor import Band, MonitorPlan, Region, monitor_plan
from pyrospike.data.audio.spec import FAINT_POWER, LOUD_SHARE, PCM_FULL_SCALE, STUCK_SHARE
from pyrospike.detection import rules
from pyrospike.graph.program import ONE, Formula, Number, Program
from pyrospike.hw.microphone.judge import CHECKS
from pyrospike.hw.microphone.spread import DROPPED_BITS, FIGURES, measured_samples

_FULL_SCALE = 1 << SAMPLE_BITS - 1
_MOVING = Region.LOW, Region.MIDDLE, Region.UPPER, Region.TOP  # whose movement a rule asks for


def checks_program(frontend: FixedMel, lead_frames: int, every: int) -> Program:
    """A window ends `every` so many frames. The first `lead_frames` stand before the sound."""
    formula, plan = Formula(), monitor_plan(frontend)
    *figures, loud = [formula.take() for _ in range(FIGURES)]
    regions = _take_regions(formula, frontend, plan)

    frames_before = formula.recall()
    frames = formula.keep(frames_before, frames_before.at_most(lead_frames + plan.edge_frames) + 1)
    block = _Block(formula, plan, regions, frames > lead_frames + plan.edge_frames)
    found = {
        "ends_window": _ends_window(formula, lead_frames + frontend.frames, every),
        "dead": _is_dead(formula, frontend, frames > lead_frames, figures),
        "overdriven": _is_overdriven(formula, frontend, loud),
        "steady": _is_steady(formula, plan, block),
    }
    if plan.band_fault:
        found["lacks_band"] = _lacks_band(formula, block)
    bits = [truth * (1 << CHECKS[name].offset) for name, truth in found.items()]
    return formula.giving(sum(bits[1:], bits[0]))


def _take_regions(formula: Formula, frontend: FixedMel, plan: MonitorPlan) -> list[Number]:
    """Each region's mean decibels. In a front end of few bands, regions may share one."""
    sums: dict[int, Number] = {}
    for weights in plan.weights:
        inside = np.flatnonzero(weights).tolist()
        if len(inside) == 1:
            sums[inside[0]] = formula.take(sums.get(inside[0], 0))
            continue
        level = formula.take()
        sums |= {region: level + sums.get(region, 0) for region in inside}
    decibels = frontend.code_step * ONE / (1 << LEVEL_FRACTION)
    offsets = plan.offsets_db + frontend.code_offset
    return [sums[at] * (decibels * plan.weights[:, at].max()) + offsets[at] for at in Region]


def _ends_window(formula: Formula, first: int, every: int) -> Number:
    counted = formula.recall()
    ends = counted > first - 2
    formula.keep(counted, counted + ends.choose(1 - every, 1))
    return ends


def _run_length(formula: Formula, goes_on: Number, most: int) -> Number:
    before = formula.recall()
    return formula.keep(before, (before + 1).at_most(most) * goes_on)


def _has_lasted(formula: Formula, goes_on: Number, frames: int) -> Number:
    return _run_length(formula, goes_on, frames) > frames - 1


def _in_window(formula: Formula, frontend: FixedMel, found: Number) -> Number:
    """Whether `found` was true for any frame of the window that ends here."""
    before = formula.recall()  # how many more windows hold such a frame
    left = found.choose(frontend.frames, (before - 1).at_least(0))
    return formula.keep(before, left) > 0


def _is_dead(
    formula: Formula, frontend: FixedMel, is_sound: Number, figures: list[Number]
) -> Number:
    """Whether this window holds a frame that ends a long still or faint time."""
    span, total, squares, repeats = figures
    count = len(measured_samples(frontend))
    is_flat = span < rules.DEAD_STEPS * _FULL_SCALE / PCM_FULL_SCALE / ONE
    is_still = is_flat | (repeats > int(STUCK_SHARE * count) / ONE)
    mean = total * sqrt(ONE / count)
    is_faint = (
        squares - mean * mean < FAINT_POWER * (_FULL_SCALE >> DROPPED_BITS) ** 2 * count / ONE
    )
    still_frames = rules.frames_in(rules.DEAD_SECONDS, frontend.rate, frontend.hop)
    stays_still = _has_lasted(formula, is_still & is_sound, still_frames)
    stays_faint = _has_lasted(formula, is_faint & is_sound, rules.faint_frames(frontend))
    return _in_window(formula, frontend, stays_still | stays_faint)


def _is_overdriven(formula: Formula, frontend: FixedMel, loud: Number) -> Number:
    """Whether this window holds a frame that ends a long overdriven time."""
    is_loud = loud > int(LOUD_SHARE * len(measured_samples(frontend))) / ONE
    stays_loud = _has_lasted(formula, is_loud, rules.loud_frames(frontend))
    return _in_window(formula, frontend, stays_loud)


class _Block:
    """The means of a block of frames. They count only in the frame where it `ends`."""

    def __init__(
        self, formula: Formula, plan: MonitorPlan, regions: list[Number], counts: Number
    ) -> None:
        self._formula = formula
        place = formula.recall()
        self.ends = place > plan.block_frames - 2
        self._goes_on = ~self.ends & counts
        formula.keep(place, (place + 1) * self._goes_on)
        blocks = formula.recall()
        self.is_starting = blocks < 2
        formula.keep(blocks, (blocks + self.ends).at_most(2))

        self.levels = [self._mean(each, plan.block_frames) for each in regions]
        has_change, pairs = place > plan.step_frames - 1, plan.block_frames - plan.step_frames
        changes = {at: self._change(regions[at], plan.step_frames) * has_change for at in _MOVING}
        self.squares = {at: self._mean(each * each, pairs) for at, each in changes.items()}
        self.with_low = {
            at: self._mean(changes[at] * changes[Region.LOW], pairs)
            for at in (Region.MIDDLE, Region.UPPER)
        }

    def _mean(self, term: Number, count: int) -> Number:
        before = self._formula.recall()
        total = before + term
        self._formula.keep(before, total * self._goes_on)
        return total * (1 / count)

    def _change(self, level: Number, frames: int) -> Number:
        earlier = level
        for _ in range(frames):
            later, earlier = earlier, self._formula.recall()
            self._formula.keep(earlier, later)
        return level - earlier


def _is_steady(formula: Formula, plan: MonitorPlan, block: _Block) -> Number:
    audible = reduce(Number.at_least, block.levels) - monitor.LEAKAGE_DB
    levels = block.levels[Region.LOW :]
    quietest = [formula.recall() for _ in levels]
    rises = [
        (level - before > monitor.CHANGE_DB) & (level > audible)
        for level, before in zip(levels, quietest, strict=True)
    ]
    has_changed = reduce(or_, rises) & ~block.is_starting
    starts_anew = has_changed | block.is_starting
    for level, before in zip(levels, quietest, strict=True):
        formula.keep(before, (block.ends & (starts_anew | (level < before))).choose(level, before))
    blocks = formula.recall()
    longer = (blocks + 1).at_most(plan.steady_blocks) * ~has_changed
    return formula.keep(blocks, block.ends.choose(longer, blocks)) > plan.steady_blocks - 1


def _lacks_band(formula: Formula, block: _Block) -> Number:
    """Each running mean is kept times its `weight`, and so is each limit that it meets."""
    kept = block.ends.choose(~block.is_starting * Band.KEPT, 1)
    share = block.ends * (1 - Band.KEPT)

    def running(found: Number | float) -> Number:
        before = formula.recall()
        return formula.keep(before, before * kept + share * found)

    weight = running(1)
    levels = {at: running(block.levels[at]) for at in Region if at != Region.HIGH}
    bass, low, middle, upper, top = levels.values()
    squares = {at: running(each) for at, each in block.squares.items()}
    top_square = squares[Region.TOP].at_least(weight * Band.LEAST_MOVEMENT_DB**2)
    below_upper, upper_square = upper - top, squares[Region.UPPER] * weight * weight

    def moves_with_low(region: Region) -> Number:
        product = running(block.with_low[region])
        least = squares[region] * Band.CORRELATION**2 * squares[Region.LOW]
        return (product > 0) & (product * product > least)

    def loses(decibels: float, still_db: float) -> Number:
        lacking = weight * decibels - below_upper
        ratio = weight + lacking * (1 / still_db)  # of the movements, which would make that up
        return (lacking < 0) | (upper_square > top_square * ratio * ratio)

    is_empty = loses(Band.EMPTY_DB, Band.STILL_DB) & (below_upper > weight * Band.EMPTY_BELOW_DB)
    is_broadband = (low - middle < weight * Band.TILT_DB) & moves_with_low(Region.MIDDLE)
    has_cliff = middle - upper > weight * Band.CLIFF_DB
    has_loss = loses(Band.LOSS_DB, Band.STILL_DB) & moves_with_low(Region.UPPER)
    is_telephone = (low - bass > weight * Band.NO_BASS_DB) & (
        middle - upper < weight * Band.FLAT_DB
    )
    is_telephone &= loses(Band.TELEPHONE_LOSS_DB, Band.TELEPHONE_STILL_DB)
    return is_empty | is_broadband & (has_cliff | has_loss | is_telephone)
