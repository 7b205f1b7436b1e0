"""`pyrospike build`."""

from pathlib import Path

import msgspec

from pyrospike.boards.catalog import Board, load_board
from pyrospike.commands.models import PathArgument, integer_network, open_model
from pyrospike.hw.emit import PREFIX, emit
from pyrospike.hw.manifest import MANIFEST, MODEL, RTL, Manifest
from pyrospike.hw.plan.planner import Goal, Plan, candidates, choose, frontier
from pyrospike.kinds import Summary
from pyrospike.model.errors import InputError
from pyrospike.model.files import write_folder
from pyrospike.quantize.modelfile import Model, model_bytes, network_hash


def design_files(
    model: Model, chosen: Plan, others: list[Plan], board: Board, prefix: str = PREFIX
) -> dict[str, bytes | str]:
    """What `load_design` reads back: the Verilog, the model and the manifest."""
    core = chosen.build()
    manifest = Manifest(
        prefix=prefix,
        board=board,
        model_hash=f"{network_hash(chosen.network):016x}",
        latency_cycles=chosen.latency,
        resources=chosen.resources,
        stages=chosen.estimates,
        probes={stage.name: list(stage.probes.values()) for stage in core.stages},
        alternatives=[(each.latency, each.resources) for each in frontier(others)],
    )
    return {
        **{f"{RTL}/{name}": text for name, text in emit(core, prefix).items()},
        MODEL: model_bytes(model),
        MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)),
    }


def plan_for(
    model: Model, name: PathArgument, board: Board, goal: Goal, latency: int | None
) -> tuple[Plan, list[Plan]]:
    if goal not in ("fast", "small"):
        raise InputError(f"the goal must be fast or small, not {goal!r}.")
    plans = candidates(integer_network(model, name), board.budget)
    try:
        return choose(plans, board.budget, goal, latency), plans
    except InputError as error:
        raise InputError(f"{name} on {board.title}: {error}") from None


def _summary(chosen: Plan, board: Board) -> Summary:
    return {
        "board": board.title,
        "stages": [
            {
                "stage": each.name,
                "implementation": each.implementation,
                "busy_cycles": each.busy_cycles,
                **each.resources.rounded(),
            }
            for each in chosen.estimates
        ],
        "bottleneck": chosen.bottleneck.name,
        "method": "estimates; `verify` measures the cycles and `synth` the area",
        **chosen.resources.rounded(),
        "latency_cycles": chosen.latency,
        "assumed_clock_mhz": board.clock_mhz,
        "latency_ms": chosen.latency / board.clock_mhz / 1000,
    }


def plan(
    model: PathArgument, *, board: PathArgument, goal: Goal = "fast", latency: int | None = None
) -> Summary:
    """What `build` would choose, without writing anything."""
    target = load_board(str(board))
    return _summary(plan_for(open_model(model), model, target, goal, latency)[0], target)


def build(
    model: PathArgument,
    output: PathArgument,
    *,
    board: PathArgument,
    goal: Goal = "fast",
    latency: int | None = None,
) -> Summary:
    """Plan a quantized model for a board, and write its Verilog into the folder `output`."""
    opened, target = open_model(model), load_board(str(board))
    chosen, others = plan_for(opened, model, target, goal, latency)
    write_folder(Path(output), design_files(opened, chosen, others, target))
    return {**_summary(chosen, target), "verilog": str(Path(output, RTL))}
