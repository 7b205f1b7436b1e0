"""`pyrospike build`."""

from collections.abc import Sequence
from math import prod
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from pyrospike.boards.catalog import Board, load_board
from pyrospike.boards.handoff import BITSTREAMS
from pyrospike.boards.resources import Resources
from pyrospike.boards.system import MAX_CORES
from pyrospike.commands.handoff import system_files
from pyrospike.commands.listener_plan import (
    MicrophoneOptions,
    listener_estimate,
    microphone_facts,
    microphone_options,
    microphone_record,
    require_room,
    room_beside,
)
from pyrospike.commands.models import PathArgument, integer_network, open_detector, open_model
from pyrospike.common.errors import InputError
from pyrospike.common.files import content_digest, foreign_file, write_folder
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection.alarm import with_margin
from pyrospike.detection.fabric import fixed_front_end, listener_design
from pyrospike.detection.rules import SPARE_TIME
from pyrospike.graph.network import Network
from pyrospike.graph.steps import as_stream
from pyrospike.hw.diagram import DIAGRAM
from pyrospike.hw.emit import PREFIX, WAIVERS, emit, lint_waivers
from pyrospike.hw.manifest import MANIFEST, MAPPED, MODEL, RTL, Manifest, Microphone
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.top import device_verilog
from pyrospike.hw.plan.planner import Goal, Plan, candidates, choose, frontier
from pyrospike.hw.record import DESIGN_VERSION, file_digest, has_microphone
from pyrospike.modelfile import Model, model_bytes, network_hash
from pyrospike.results import Built, Planned, StreamingFacts
from pyrospike.sim.outputs import regression_files, report_files

# Users are meant to edit these, so `verify` does not compare them with what was built.
USERS_FILES = ("README.md", "test_design.py", "system.xdc", "pyrospike.ipynb", DIAGRAM)

MOST_MARGIN = 1 << 24  # far past any score, and within the firmware's 32 bits


class PlannedCore(NamedTuple):
    model: Model
    chosen: Plan
    others: list[Plan]  # all that were weighed
    listener: ListenerDesign | None = None


def design_files(
    planned: PlannedCore, board: Board, prefix: str = PREFIX
) -> dict[str, bytes | str]:
    """What `load_design` reads back: the Verilog, the model and the manifest."""
    model, chosen, others, listener = planned
    core = chosen.build()
    verilog, mapped, diagram = emit(core, chosen, prefix, microphone=listener is not None)
    if listener:
        verilog = device_verilog(listener, core.signature, board, prefix) | verilog
    manifest = Manifest(
        version=DESIGN_VERSION,
        prefix=prefix,
        synthesis_sources=[f"{MAPPED if name in mapped else RTL}/{name}" for name in verilog],
        board=board,
        model_hash=f"{network_hash(chosen.network):016x}",
        stream=chosen.network.streaming,
        bus_bits=chosen.bus_bits,
        latency_cycles=chosen.latency,
        interval_cycles=chosen.interval,
        resources=chosen.resources,
        stages=chosen.estimates,
        probes={stage.name: list(stage.probes.values()) for stage in core.stages},
        alternatives=[(each.latency, each.resources) for each in frontier(others)],
        slots=chosen.slots,
        microphone=microphone_record(listener, chosen) if listener else None,
    )
    files: dict[str, bytes | str] = {
        **{f"{RTL}/{name}": text for name, text in verilog.items()},
        **{f"{MAPPED}/{name}": text for name, text in mapped.items()},
        f"{RTL}/{WAIVERS}": lint_waivers(),
        DIAGRAM: diagram,
        MODEL: model_bytes(model),
        MANIFEST: msgspec.json.encode(manifest),
    }
    _record_digests(files, MANIFEST)
    return files


def _record_digests(files: dict[str, bytes | str], manifest: str) -> None:
    """Enters in that manifest the files in and below its folder."""
    folder, digests = PurePosixPath(manifest).parent, {}
    for name, content in sorted(files.items()):
        path = PurePosixPath(name)
        if path.is_relative_to(folder) and name != manifest and path.name not in USERS_FILES:
            digests[str(path.relative_to(folder))] = content_digest(content)
    recorded = msgspec.json.decode(files[manifest]) | {"files": digests}
    digests[MANIFEST] = file_digest(MANIFEST, msgspec.json.encode(recorded))
    files[manifest] = msgspec.json.format(msgspec.json.encode(recorded))


def plan_core(
    model: Model,
    name: PathArgument,
    board: Board,
    goal: Goal,
    latency: int | None = None,
    budget: Resources | None = None,
    loadable: bool = False,
    stream: bool = False,
    hearing: MicrophoneOptions | None = None,
) -> PlannedCore:
    budget = budget or board.budget
    if goal not in ("fast", "small"):
        raise InputError(f"the goal must be fast or small, not {goal!r}.")
    network = integer_network(model, name)
    try:
        listener = None
        if hearing:
            fixed_front_end(model.trained, network, hearing.gain_db)  # its refusals come first
        network = as_stream(network) if stream else network
        if network.keeps_state and (loadable or hearing):
            raise InputError(
                "a core that takes a sequence a step at a time can have neither --loadable nor "
                "--microphone. Leave that out."
            )
        if hearing:
            listener = listener_design(
                model.trained, network, board.fabric, board.clock_mhz, hearing.gain_db
            )
            budget = room_beside(listener, budget)
        plans = candidates(
            network, budget, board.fabric, loadable=loadable, max_bus_bits=board.widest_bus
        )
        if listener:
            require_room(plans, listener, board)
            plans = _keeping_up(plans, budget, listener.hop_cycles)
        elif stream and isinstance(mel := model.trained.frontend, MelFrontEnd):
            plans = _keeping_up(plans, budget, _hop_cycles(network, mel, board) / SPARE_TIME)
        return PlannedCore(model, choose(plans, budget, goal, latency), plans, listener)
    except InputError as error:
        raise InputError(f"{name} on {board.title}: {error}") from None


def _hop_cycles(network: Network, mel: MelFrontEnd, board: Board) -> float:
    frames = mel.frames * prod(network.input.sample_shape) / prod(network.whole.input.sample_shape)
    return frames * mel.hop / mel.rate * board.clock_mhz * 1e6


def _keeping_up(plans: list[Plan], budget: Resources, cycles: float) -> list[Plan]:
    """The plans that are done with a hop of sound before the next."""
    quick = [plan for plan in plans if plan.interval <= cycles]
    if any(plan.fits(budget) for plan in quick) or not any(plan.fits(budget) for plan in plans):
        return quick or plans
    raise InputError(
        f"no plan that fits keeps up with the sound, which leaves {cycles:,.0f} cycles a hop. "
        "Raise --clock, or choose a larger board."
    )


def _hearing(
    name: PathArgument,
    board: Board,
    microphone: Microphone | None,
    gain_db: int | None,
    beside: Sequence[PathArgument],
    loadable: bool,
) -> MicrophoneOptions | None:
    given = [flag for flag, value in (("--with", beside), ("--loadable", loadable)) if value]
    own = load_board(str(name)).clock_mhz
    return microphone_options(microphone, gain_db, board, own_clock_mhz=own, other_options=given)


def _plan_cores(
    names: Sequence[PathArgument],
    board: Board,
    goal: Goal | None,
    latency: int | None,
    loadable: bool,
    stream: bool,
    hearing: MicrophoneOptions | None,
    margin: int | None = None,
) -> list[PlannedCore]:
    """The later models are made small, each with a DMA, and the first gets what is left."""
    if len(names) > MAX_CORES:
        raise InputError(f"a design holds at most {MAX_CORES} models, not {len(names)}.")
    stream = stream or hearing is not None
    if goal is None:  # a listening device need only keep up with the sound
        goal = "small" if hearing else "fast"
    dmas = len(names) - 1 if stream else len(names)
    budget = board.budget + board.dma * (1 - dmas)
    first, *later = names
    cores: list[PlannedCore] = []
    for name in reversed(later):
        core = plan_core(open_model(name), name, board, "small", budget=budget)
        cores.insert(0, core)
        budget += core.chosen.resources * -1
    model = open_model(first) if margin is None else _at_margin(first, margin)
    core = plan_core(model, first, board, goal, latency, budget, loadable, stream, hearing)
    return [core, *cores]


def _at_margin(name: PathArgument, margin: int) -> Model:
    """A stricter margin than a sure fire's lead would build in an alarm that misses such fires."""
    model = open_detector(name)
    least = -model.trained.calibration.sure
    if not least <= margin <= MOST_MARGIN:
        raise InputError(f"{name}: --margin must be from {least} to {MOST_MARGIN:,}, not {margin}.")
    return Model(with_margin(model.trained, margin), model.integer)


def _summary(cores: list[PlannedCore], board: Board) -> Planned:
    chosen, *others = (core.chosen for core in cores)
    total = sum((each.resources for each in others), chosen.resources)
    estimates = chosen.estimates
    if listener := cores[0].listener:
        estimates, total = [listener_estimate(listener), *estimates], total + listener.cost
    return {
        "board": board.title,
        "stages": [
            {
                "stage": each.name,
                "implementation": each.implementation,
                "busy_cycles": each.busy_cycles,
                **each.resources.rounded(),
            }
            for each in estimates
        ],
        "bottleneck": chosen.bottleneck.name,
        "method": "estimates; `verify` measures the cycles and `synth` the area",
        "bus_bits": chosen.bus_bits,
        "other_cores": [
            {
                "folder": board.family.sites[index].folder,
                "latency_cycles": each.latency,
                **each.resources.rounded(),
            }
            for index, each in enumerate(others, 1)
        ],
        **total.rounded(),
        "slices": board.fabric.slices(total),
        "latency_cycles": chosen.latency,
        "assumed_clock_mhz": board.clock_mhz,
        "latency_ms": chosen.latency / board.clock_mhz / 1000,
        **_streaming_facts(cores[0]),
    }


def _streaming_facts(core: PlannedCore) -> StreamingFacts:
    chosen, listener, facts = core.chosen, core.listener, StreamingFacts()
    if chosen.network.keeps_state:
        facts["cycles_a_step"] = chosen.interval
    elif chosen.network.streaming:
        facts["stream"] = {
            "hop_rows": chosen.network.input.shape[0],
            "hops_to_fill": chosen.network.hops_to_fill,
            "cycles_a_hop": chosen.interval,
        }
    if listener:
        facts["microphone"] = microphone_facts(microphone_record(listener, chosen))
    return facts


def _write_design(folder: Path, files: dict[str, bytes | str], board: Board) -> None:
    """A report beside an earlier design is ours, and out of date. `verify` would replace any."""
    outdated = []
    for site in board.family.sites:
        core = folder / site.folder
        if (core / MANIFEST).exists():
            outdated += report_files(core) + regression_files(core)
        elif site.path(MANIFEST) in files and (found := report_files(core)):
            raise foreign_file(found[0])
    manifest = folder / MANIFEST
    # Nothing in a listening device would tell that it runs an earlier model.
    if manifest.is_file() and (earlier := manifest.read_bytes()) != files[MANIFEST]:
        listening = any(map(has_microphone, (earlier, files[MANIFEST])))
        outdated += [folder / name for name in BITSTREAMS if listening]
    write_folder(folder, files, outdated)


def plan(
    model: PathArgument,
    *,
    board: PathArgument,
    goal: Goal | None = None,
    latency: int | None = None,
    beside: Sequence[PathArgument] = (),
    loadable: bool = False,
    stream: bool = False,
    clock_mhz: float | None = None,
    max_bus_bits: int | None = None,
    microphone: Microphone | None = None,
    gain_db: int | None = None,
) -> Planned:
    """What `build` would choose, without writing anything."""
    target = load_board(str(board), clock_mhz, max_bus_bits)
    hearing = _hearing(board, target, microphone, gain_db, beside, loadable)
    cores = _plan_cores([model, *beside], target, goal, latency, loadable, stream, hearing)
    return _summary(cores, target)


def build(
    model: PathArgument,
    output: PathArgument,
    *,
    board: PathArgument,
    goal: Goal | None = None,
    latency: int | None = None,
    beside: Sequence[PathArgument] = (),
    loadable: bool = False,
    stream: bool = False,
    clock_mhz: float | None = None,
    max_bus_bits: int | None = None,
    microphone: Microphone | None = None,
    gain_db: int | None = None,
    margin: int | None = None,
) -> Built:
    """Plan a quantized model for a board, and write its Verilog, firmware and scripts to `output`.

    Each model in `beside` gets a core of its own in the same design, in a subfolder. With
    `loadable`, a driver can replace `model` with another of its shape; see `pack`. With `stream`,
    the core of `model` takes only new input, and gives a result for each hop. With
    `microphone`, the design is a whole listening device, which amplifies the sound by `gain_db`.
    The `goal` is then small by default, and otherwise fast. A `margin` takes the place of the
    alarm's own in `model`, for the device or the firmware.
    """
    target = load_board(str(board), clock_mhz, max_bus_bits)
    hearing = _hearing(board, target, microphone, gain_db, beside, loadable)
    cores = _plan_cores([model, *beside], target, goal, latency, loadable, stream, hearing, margin)
    files: dict[str, bytes | str] = {}
    sites = target.family.sites[: len(cores)]
    for site, core in zip(sites, cores, strict=True):
        own = design_files(core, target, site.name)
        files |= {site.path(name): content for name, content in own.items()}
    files |= system_files(
        [(core.model.trained, core.chosen) for core in cores], target, cores[0].listener
    )
    for site in reversed(sites):  # the first core's manifest covers the others'
        _record_digests(files, site.path(MANIFEST))
    _write_design(Path(output), files, target)
    return {
        **_summary(cores, target),
        "verilog": str(Path(output, RTL)),
        "next_steps": str(Path(output, "README.md")),
    }
