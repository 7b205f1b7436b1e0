"""Which `build` options would cure a design that Vivado could not fit or time.

The planner weighs the other plans again, with its estimates scaled by what Vivado made of this one.
"""

from dataclasses import dataclass
from math import ceil, floor

from msgspec import structs

from pyrospike.boards.catalog import Board, board_names, load_board
from pyrospike.boards.resources import Resources
from pyrospike.commands.build import plan_core
from pyrospike.commands.listener_plan import MicrophoneOptions, room_beside
from pyrospike.common.errors import InputError
from pyrospike.hw.manifest import MODEL, Design
from pyrospike.hw.plan.planner import Plan, choose
from pyrospike.modelfile import load_model
from pyrospike.synthesis.vivado import Timing

COUNTED = "lut", "ff", "bram36", "dsp"  # Vivado gives these for each module
# Where no count is too high and yet the design is too dense, it keeps at most this much logic.
THINNED = 0.85
CROWDED = 0.5  # of the part's LUTs, from which detours may be what slows a design
CLOCK_MARGIN = 0.97  # the next run is placed differently
# These divided by a whole number are exact. An UltraScale+ boots with its PLL at 1,000 or 1,500.
_PLL_MHZ = {"zynq7": 1000, "zynqmp": 500}


@dataclass(frozen=True)
class Measured:
    """Only the first core is planned again, as the others are already small."""

    cores: list[Design]
    first: Resources  # what Vivado made of the first core
    whole: Resources  # and of the design, with estimates for any part that it has not seen

    @property
    def board(self) -> Board:
        return self.cores[0].manifest.board

    @property
    def fits(self) -> bool:
        return _within(self.whole, self.board.device)

    def expected(self, plan: Plan) -> Resources:
        """The whole design, were this the first core's plan."""
        amounts = {}
        for name in COUNTED:
            before, now = (getattr(each, name) for each in (self._planned, plan.resources))
            found = getattr(self.first, name)
            scaled = now * found / before if before and found else now + found
            amounts[name] = getattr(self.whole, name) - found + scaled
        return Resources(**amounts)

    @property
    def _planned(self) -> Resources:
        return self.cores[0].manifest.resources


def for_room(measured: Measured) -> list[str]:
    """Sentences for a design that is too large."""
    remedies = []
    if smaller := _smaller_plan(measured):
        remedies.append(f"It should fit if built with {smaller}.")
    if larger := _larger_board(measured):
        remedies.append(f"It should fit at its present speed with {larger}.")
    if not smaller:
        others = "leave out --with, " if len(measured.cores) > 1 else ""
        loadable = "leave out --loadable, " if measured.cores[0].manifest.slots else ""
        remedies.append(
            f"No plan is expected to fit {measured.board.title}: {others}{loadable}quantize the "
            "model to fewer bits, shrink it, or choose a larger part."
        )
    return remedies


def for_timing(measured: Measured, timing: Timing) -> list[str]:
    """Sentences for a design that was routed, but has a negative slack."""
    remedies = []
    has_oscillator = measured.cores[0].manifest.microphone and not measured.board.family.processor
    if timing.setup_slack_ns < 0 and has_oscillator:
        remedies.append("Give it a slower oscillator, and state its `clock_mhz` in the board file.")
    elif timing.setup_slack_ns < 0:
        requested = measured.board.clock_mhz
        reached = timing.reached_mhz(requested)
        clock = _clock_below(min(reached, requested), measured.board)
        latency_ms = measured.cores[0].manifest.latency_cycles / clock / 1000
        remedies.append(
            f"It reached {reached:.1f} MHz, so it should meet timing if built with "
            f"`--clock {clock:g}`, at {latency_ms:.3g} ms a sample."
        )
    if timing.hold_slack_ns < 0:
        remedies.append(
            "No clock cures a hold violation. Any other --latency is placed and routed anew."
        )
    crowded = measured.whole.lut > CROWDED * measured.board.device.lut
    if crowded and (smaller := _smaller_plan(measured)):
        remedies.append(f"The part is crowded, so the present clock may be met with {smaller}.")
    return remedies


def _clock_below(mhz: float, board: Board) -> float:
    most = mhz * CLOCK_MARGIN
    if pll := _PLL_MHZ.get(board.family.name):
        return round(pll / ceil(pll / most), 3)
    return max(floor(most), 1)


def _smaller_plan(measured: Measured) -> str | None:
    room = _room(measured.board)
    if measured.fits:
        room = structs.replace(room, lut=min(room.lut, measured.whole.lut * THINNED))
    present = measured.cores[0].manifest.latency_cycles
    for latency, plan in _plans_by_latency(measured, measured.board).items():
        if latency != present and _within(measured.expected(plan), room):
            return f"`--latency {latency}`{_forecast(measured, plan, measured.board)}"
    return None


def _larger_board(measured: Measured) -> str | None:
    """The smallest listed board of the same kind that holds a plan as fast."""
    present, latency = measured.board, measured.cores[0].manifest.latency_cycles
    boards = {name: load_board(name, max_bus_bits=present.max_bus_bits) for name in board_names()}
    for name, board in sorted(boards.items(), key=lambda item: item[1].device.lut):
        alike = bool(board.family.processor) == bool(present.family.processor)
        if board.fabric.nextpnr or not alike or board.device.fits(present.device):
            continue
        if measured.cores[0].manifest.microphone and not board.pins:
            continue
        if not _within(measured.whole, _room(board)):
            continue
        plans = _plans_by_latency(measured, board)
        quick = [plan for cycles, plan in plans.items() if cycles <= latency]
        if quick and _within(measured.expected(quick[-1]), _room(board)):
            return f"`--board {name} --latency {latency}`{_forecast(measured, quick[-1], board)}"
    return None


def _plans_by_latency(measured: Measured, board: Board) -> dict[int, Plan]:
    """Each plan that `build --latency` can give on that board, fastest first."""
    first, *others = measured.cores
    budget = _room(board) if first.network.streaming else board.budget
    for other in others:
        budget += (other.manifest.resources + board.dma) * -1
    built, hearing = first.manifest, None
    if built.microphone:
        hearing = MicrophoneOptions(built.microphone.kind, built.microphone.gain_db)
    try:
        planned = plan_core(
            load_model(first.folder / MODEL),
            MODEL,
            board,
            "fast",
            budget=budget,
            loadable=bool(built.slots),
            stream=built.stream,
            hearing=hearing,
        )
    except InputError:  # none fits, or none keeps up with the sound
        return {}
    if planned.listener:
        budget = room_beside(planned.listener, budget)
    fitting = [plan for plan in planned.others if plan.fits(budget)]
    latencies = sorted({plan.latency for plan in fitting})
    chosen = (choose(fitting, budget, "fast", latency) for latency in latencies)
    return {plan.latency: plan for plan in chosen}


def _forecast(measured: Measured, plan: Plan, board: Board) -> str:
    expected = measured.expected(plan)
    return (
        f" ({plan.latency / board.clock_mhz / 1000:.3g} ms a sample; about {expected.lut:,.0f} "
        f"LUTs, {expected.bram36:.0f} block RAMs and {expected.dsp:.0f} DSPs)"
    )


def _room(board: Board) -> Resources:
    """The part, less the margin that the planner leaves for routing."""
    return board.budget + board.dma


def _within(used: Resources, room: Resources) -> bool:
    return all(getattr(used, name) <= getattr(room, name) for name in COUNTED)
