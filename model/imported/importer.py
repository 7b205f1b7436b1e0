"""From a module, a Python file or a NIR graph to a float model that is checked against it."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import nir
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from torch import nn

from pyrospike.common.errors import InputError
from pyrospike.data.npz import has_labels, read_array
from pyrospike.model.imported import sources
from pyrospike.model.imported.expectation import Expectation
from pyrospike.model.imported.features import Checked, check_features
from pyrospike.model.imported.feeds import Feed, audio_feed, plain_feed
from pyrospike.model.imported.frontend import Features, Statement, read_statement
from pyrospike.model.imported.lowering.assembly import Assembled, assemble, with_idle_output
from pyrospike.model.imported.lowering.purpose import IDLE_CLASS, Hints, Purpose, find_purpose
from pyrospike.model.imported.lowering.readout import find_results
from pyrospike.model.imported.nir_graph import NirModule, NirNetwork, read_graph
from pyrospike.model.imported.nir_neurons import OpenChoiceError, with_defaults
from pyrospike.model.imported.options import READING, ImportOptions
from pyrospike.model.imported.proof import Proof, prove
from pyrospike.model.imported.spectrogram import frame_by_frame
from pyrospike.model.imported.tracing.calling import traced_runs, working_copy
from pyrospike.model.trained import FloatModel

_ONE_OUTPUT = (
    f"the source has one output, and a core needs two. The second, {IDLE_CLASS!r}, was added and "
    "always scores 0."
)
_UNCHECKED = (
    "this import of a NIR graph is unchecked, and libraries read the same graph differently. "
    "Import it with --expect to prove it against its source's outputs."
)


@dataclass(frozen=True)
class Evidence:
    data: Path | None = None  # typical input, and perhaps its `y`
    expect: Path | None = None  # input, and the source's `outputs`
    frontend: str | Mapping[str, Any] | None = None
    features: Features | None = None


@dataclass(frozen=True)
class Imported:
    model: FloatModel
    followed_on: str  # the input of `proof`
    proof: Proof
    verdict: str
    features: Checked | None


def import_network(source: Any, options: ImportOptions, evidence: Evidence) -> Imported:
    statement, checked = _front_end(evidence, options)
    expectation = Expectation.read(evidence.expect) if evidence.expect else None
    network, path = _open(source, options), evidence.data or evidence.expect
    graph = network if isinstance(network, NirNetwork) else None
    if graph:
        options = graph.completed(options)
        if not (options.input or statement or path):
            options = replace(options, input="sequence")
        if expectation and not options.exporter:
            options = replace(options, exporter="nir")  # the outputs settle any doubt
    module = network if isinstance(network, nn.Module) else _reading(network, options, expectation)
    hints = Hints(options, _truth(path), hears=statement is not None)
    feed = audio_feed(options, statement, checked) if statement and checked else None
    feed = feed or plain_feed(options, path)
    imported, purpose, proof = _lowered(module, feed, hints)

    verdict, doubt = ("unchecked", _UNCHECKED) if graph else ("proved against the module", "")
    if expectation:
        # With a front end the import takes decibels, and the outputs are for the source's features.
        plain = _lowered(module, plain_feed(options, path), hints)[0] if statement else imported
        verdict, doubt = expectation.judge(plain, graph, options)
    caveats, classes = [doubt, purpose.doubt], purpose.names
    if len(classes) == 1 and purpose.task != "regression":
        imported, classes = with_idle_output(imported), (*classes, IDLE_CLASS)
        caveats.append(_ONE_OUTPUT)
    if statement and statement.edge_frames:
        caveats.append(
            f"the {statement.edge_frames} frames at each end of a clip were trained with reflected "
            "padding. Here they have zeros, and in a stream the sound itself."
        )
    model = FloatModel(
        classes,
        purpose.alarm,
        statement.mel if statement else None,
        frame_by_frame(imported.spec) if statement else imported.spec,
        weights={},
        trained_on=np.zeros(0, np.int64),
        recipe={"dt": with_defaults(options).dt},
        caveat=" Also, ".join(filter(None, caveats)),
        outputs=imported.outputs,
    )
    return Imported(model, feed.source, proof, verdict, checked)


def _front_end(
    evidence: Evidence, options: ImportOptions
) -> tuple[Statement | None, Checked | None]:
    if evidence.frontend is None and evidence.features is None:
        return None, None
    if evidence.frontend is None or evidence.features is None:
        raise InputError(
            "--frontend is checked against your own --features (`file.py:function` or an .npz). "
            "Give both."
        )
    if evidence.data or options.input == "poisson":
        raise InputError("--frontend makes its own input. Leave out --data and --input poisson.")
    statement = read_statement(evidence.frontend)
    return statement, check_features(statement, evidence.features)


def _truth(path: Path | None) -> NDArray[Any] | None:
    if path is None or not has_labels(path):
        return None
    y = read_array(path, "y", cure := "Save a label or the true values for each sample.")
    if not (y.ndim and y.size):
        raise InputError(f"{path}: y is empty, or a single number. {cure}")
    return y


def _open(source: Any, options: ImportOptions) -> nn.Module | NirNetwork:
    if isinstance(source, str | PathLike):
        name = fspath(source)
        if name.endswith((".pt", ".pth", ".ckpt", ".pkl")):
            raise InputError("weights alone are no network. Give `file.py:Class --weights FILE`.")
        if ".py:" in name or name.endswith(".py"):
            source = sources.load_module(name, options.weights, options.arguments)
        else:
            source = read_graph(Path(name))
    if isinstance(source, nir.NIRGraph):
        _must_lack(options, ("weights", "arguments"), "a NIR graph holds its own")
        with sources.user_code("its nodes or edges are damaged", "Export it again."):
            return NirNetwork(source)
    if not isinstance(source, nn.Module):
        raise InputError("is no network. Give a torch.nn.Module, a NIR graph, or a file of one.")
    _must_lack(options, READING, "a module's neurons state their own")
    source = getattr(source, "_orig_mod", source)  # as torch.compile wraps it
    if isinstance(source, nn.DataParallel | nn.parallel.DistributedDataParallel):
        source = source.module
    with working_copy(source) as twin:
        if options.weights:
            sources.load_weights(twin, Path(options.weights))
    return twin


def _must_lack(options: ImportOptions, names: tuple[str, ...], why: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply: {why}. Leave it out.")


def _reading(
    graph: NirNetwork, options: ImportOptions, expectation: Expectation | None
) -> nn.Module:
    try:
        with sources.user_code("a node's constants are damaged", "Export it again."):
            return NirModule(graph, options)
    except OpenChoiceError as error:
        if expectation:
            raise InputError(f"{error} {expectation.best_readings(graph, options)[1]}") from None
        raise


def _lowered(module: nn.Module, feed: Feed, hints: Hints) -> tuple[Assembled, Purpose, Proof]:
    """A module that loops over an axis of 1 looks like one that does a step a call, so the proof
    has the last word on how it is called."""
    failures = []
    for run in traced_runs(module, feed):
        results = find_results(run, hints.options.readout, hints.options.population)
        purpose = find_purpose(results, hints, varies=run.timing == "sequence")
        imported = assemble(run, purpose)
        try:
            return imported, purpose, prove(imported, run, purpose.result)
        except InputError as error:
            failures.append(error)
    raise failures[0]
