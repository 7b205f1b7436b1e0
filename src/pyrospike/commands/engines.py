"""Running a model in float, in integers or as Verilog."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

from tqdm import tqdm

from pyrospike.commands.models import PathArgument, fed_network
from pyrospike.common.arrays import Ints
from pyrospike.common.errors import InputError, ToolError
from pyrospike.common.threads import one_blas_thread
from pyrospike.data.samples import Samples
from pyrospike.families import family_of
from pyrospike.graph import integer
from pyrospike.graph.decision import NO_ALARM, Results
from pyrospike.graph.network import Network
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model, model_bytes
from pyrospike.quantize.spiking.inputs import misfits

Engine = Literal["float", "integer", "rtl"]
RTL_BOARD = "pynq-z2"
Part = TypeVar("Part")


def in_batches(
    work: Callable[[slice], Part], count: int, size: int, jobs: int | None
) -> Iterator[Part]:
    """`work` on each run of `size` samples, in order, on `jobs` threads, with a progress bar."""
    batches = [slice(at, min(at + size, count)) for at in range(0, count, size)]
    pool = ThreadPoolExecutor(jobs or os.cpu_count())
    try:
        with one_blas_thread(), tqdm(total=count, unit="sample", disable=None, leave=False) as bar:
            for batch, part in zip(batches, pool.map(work, batches), strict=True):
                bar.update(batch.stop - batch.start)
                yield part
    finally:
        pool.shutdown(cancel_futures=True)


def default_engine(model: Model) -> Engine:
    return "integer" if model.integer else "float"


def run_engine(model: Model, name: PathArgument, samples: Samples, engine: Engine) -> Results:
    """A detector gives a sample with a fault the alarm class, whatever the engine made of it."""
    if engine == "float":
        try:
            results = family_of(model.trained).run_float(model.trained, samples.x)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    elif engine in ("integer", "rtl"):
        network = fed_network(model, name)
        mark_misfits(samples, model.trained, network)
        codes = network.input.encode(samples.x)
        results = (
            integer.run(network, codes) if engine == "integer" else _run_rtl(model, name, codes)
        )
    else:
        raise InputError(f"the engine must be float, integer or rtl, not {engine!r}.")
    alarm = model.trained.classes.index(model.trained.alarm)
    for at, doubt in samples.doubts.items():
        if model.trained.is_detector and results.labels[at] != alarm:
            samples.faults.setdefault(at, doubt)
    return with_faults(results, samples, alarm if model.trained.is_detector else NO_ALARM)


def mark_misfits(samples: Samples, trained: FloatModel, network: Network) -> None:
    """Where no front end judges the input, a sample that its codes cannot hold is a fault."""
    found = {} if trained.frontend else misfits(network.input, samples.x)
    samples.faults.update({at: f"{samples.names[at]}: {why}" for at, why in found.items()})


def with_faults(results: Results, samples: Samples, alarm: int) -> Results:
    labels = results.labels.copy()
    if alarm != NO_ALARM:
        labels[[*samples.faults, *samples.doubts]] = alarm
    return Results(results.scores, results.flags, labels)


def _run_rtl(model: Model, name: PathArgument, codes: Ints) -> Results:
    from pyrospike.boards.catalog import load_board
    from pyrospike.commands.build import design_files, plan_core
    from pyrospike.common.cache import cached, source_digest
    from pyrospike.common.files import write_folder
    from pyrospike.hw.manifest import load_design
    from pyrospike.sim.bulk import BrokenCore, BulkSimulator

    def build(folder: Path) -> None:
        board = load_board(RTL_BOARD)
        write_folder(folder, design_files(plan_core(model, name, board, "fast"), board))

    design = load_design(cached("designs", [model_bytes(model), source_digest()], build))
    simulator = BulkSimulator(design)
    try:
        parts = in_batches(
            lambda batch: simulator.run(codes[batch], probed=False).results,
            len(codes),
            4 * integer.batch_size(design.network),
            None,
        )
        return Results.joined(list(parts))
    except BrokenCore as error:
        raise ToolError(f"{name}: its Verilog failed: {error}.") from None
