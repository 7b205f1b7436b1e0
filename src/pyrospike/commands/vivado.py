"""`pyrospike synth --vivado`."""

from pathlib import Path

from tabulate import tabulate

from pyrospike.boards.handoff import BITSTREAMS, VIVADO_OUTPUT
from pyrospike.boards.resources import Resources
from pyrospike.commands.handoff import other_cores
from pyrospike.commands.remedies import COUNTED, Measured, for_room, for_timing
from pyrospike.common.errors import InputError, ToolError
from pyrospike.hw.emit import core_module, top_module
from pyrospike.hw.manifest import Design
from pyrospike.results import PlanAndVivado, PowerEstimate, Routing, StageInVivado
from pyrospike.synthesis.vivado import Reports, VivadoRun, run_vivado


def route(design: Design, core_only: bool, board_files: Path | None) -> Routing:
    """The whole design to a bitstream, or each core alone and out of context."""
    board, cores = design.manifest.board, [design, *other_cores(design)]
    if board.fabric.nextpnr:
        raise InputError(
            f"{design.folder}: was built for the {board.part}, which Vivado does not know. "
            "Use --route."
        )
    microphone = design.manifest.microphone
    if microphone and core_only:
        raise InputError(f"{design.folder}: is a whole listening device. Leave out --core-only.")
    if not board.family.processor:
        if board_files is not None:
            raise InputError(f"--board-files is for a whole design, and {design.folder} has none.")
        core_only = not microphone
    arguments = []
    if board_files is not None:
        if not board_files.is_dir():
            raise InputError(f"{board_files}: no such folder. Unpack the board's files there.")
        arguments.append(board_files.absolute())  # Vivado runs in another folder
    prefixes = [each.manifest.prefix for each in cores]
    script = "build.tcl" if board.family.processor else "device.tcl"
    script, parts = ("core_only.tcl", prefixes) if core_only else (script, ["reports"])
    for name in BITSTREAMS if microphone else ():
        (design.folder / name).unlink(missing_ok=True)
    run = run_vivado(design.folder, script, parts, *arguments)

    used = _sum([each.utilization.used for each in run.reports])
    plans = [each.manifest.resources for each in cores]
    dmas = board.dma * sum(not core.network.streaming for core in cores)
    if core_only:
        planned = _sum(plans[: len(run.reports)])
        first = run.reports[0].utilization.used
        whole = used + _sum(plans[len(run.reports) :]) + dmas
    else:
        planned, whole = _sum(plans) + dmas, used
        module = top_module(prefixes[0])
        if microphone:
            planned, module = planned + microphone.resources, core_module(prefixes[0])
        first = run.reports[0].module(module) or _share(used, plans[0], planned)
    measured = Measured(cores, first, whole)
    utilization = _beside_the_plan(planned, used, board.device)
    if run.no_room or not run.timing_met:
        raise ToolError(_failure(run, measured, utilization))

    slowest = min(run.timings, key=lambda each: each.setup_slack_ns)
    slices = [each.utilization.slices for each in run.reports]
    scope = "the cores out of context" if core_only else "the whole design, with any DMA"
    return {
        "board": board.title,
        "method": f"Vivado's counts after routing {scope}",
        "stages": _stages(design, run.reports[0]),
        "utilization": utilization,
        **used.rounded(),
        "slices": sum(filter(None, slices)) or None,
        "fits": measured.fits,
        "requested_clock_mhz": board.clock_mhz,
        "mhz": slowest.reached_mhz(board.clock_mhz),
        "setup_slack_ns": slowest.setup_slack_ns,
        "hold_slack_ns": min(each.hold_slack_ns for each in run.timings),
        "critical_path": slowest.path.words if slowest.path else None,
        "latency_ms": design.manifest.latency_cycles * slowest.period_ns(board.clock_mhz) / 1e6,
        "power": _power(run.reports),
        "advice": None if measured.fits else " ".join(for_room(measured)),
        "reports": [str(each.folder) for each in run.reports],
        "bitstream": None if core_only else str(design.folder / VIVADO_OUTPUT / "pyrospike.bit"),
    }


def _sum(amounts: list[Resources]) -> Resources:
    return sum(amounts, Resources())


def _share(used: Resources, part: Resources, planned: Resources) -> Resources:
    """Of `used`, what `part` is of `planned`."""
    shares = part.shares(planned)
    return Resources(**{name: getattr(used, name) * shares[name] for name in COUNTED})


def _beside_the_plan(planned: Resources, used: Resources, device: Resources) -> list[PlanAndVivado]:
    plan, vivado, part = (Resources(**each.rounded()) for each in (planned, used, device))
    shares = used.shares(device)
    return [
        {
            "resource": name,
            "planned": getattr(plan, name),
            "vivado": getattr(vivado, name),
            "device": getattr(part, name),
            "percent": round(100 * shares[name], 1),
        }
        for name in COUNTED
    ]


def _stages(design: Design, reports: Reports) -> list[StageInVivado]:
    """Those that Vivado has kept as modules."""
    core = core_module(design.manifest.prefix)
    stages: list[StageInVivado] = []
    for stage in design.manifest.stages:
        if found := reports.module(f"{core}_{stage.name}"):
            planned, used = stage.resources.rounded(), found.rounded()
            stages.append(
                {
                    "stage": stage.name,
                    "planned_lut": planned["lut"],
                    "lut": used["lut"],
                    "planned_bram36": planned["bram36"],
                    "bram36": used["bram36"],
                    "planned_dsp": planned["dsp"],
                    "dsp": used["dsp"],
                }
            )
    return stages


def _power(reports: list[Reports]) -> PowerEstimate | None:
    powers = [each.power for each in reports if each.power]
    if len(powers) < len(reports):
        return None
    # Cores that were routed apart will share one chip, which leaks only once.
    static = max(each.static for each in powers)
    fabric = sum(each.fabric for each in powers)
    activity = "assumed activity"
    if simulated := powers[0].simulated_percent:
        activity = f"the simulated activity of {simulated:g}% of the nets"
    return {
        "total_w": round(static + fabric + powers[0].processor, 3),
        "fabric_w": round(fabric, 3),
        "processor_w": powers[0].processor,
        "static_w": static,
        "method": f"Vivado's estimate from {activity}; {powers[0].confidence} confidence",
    }


def _failure(run: VivadoRun, measured: Measured, utilization: list[PlanAndVivado]) -> str:
    board = measured.board
    if run.no_room:
        cause = f"The design does not fit {board.title}: {run.no_room.rstrip('.')}."
        remedies = for_room(measured)
    else:
        timing = next(each for each in run.timings if not each.met)
        check, slack = "setup", timing.setup_slack_ns
        path = f" The slowest path is {timing.path.words}." if timing.path else ""
        if slack >= 0:
            check, slack, path = "hold", timing.hold_slack_ns, ""
        cause = f"Timing is not met: the {check} slack is {slack:g} ns at {board.clock_mhz:g} MHz."
        cause += path
        remedies = for_timing(measured, timing)
    table = tabulate(utilization, "keys")
    return "\n".join([cause, table, *remedies, f"The reports are in {run.reports[-1].folder}."])
