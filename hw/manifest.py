"""A built design on disk: its Verilog, its model, and what was planned."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from pyrospike.boards.catalog import Board
from pyrospike.boards.resources import Resources
from pyrospike.common.errors import InputError
from pyrospike.common.files import entries_of
from pyrospike.graph.network import Network
from pyrospike.graph.steps import StepNetwork, as_stream
from pyrospike.hw.bus.width import InputBus
from pyrospike.hw.emit import axi_module
from pyrospike.hw.layout import input_layout
from pyrospike.hw.plan.estimate import StageEstimate
from pyrospike.hw.plan.loadable import LoadableLayer
from pyrospike.hw.record import MANIFEST as MANIFEST
from pyrospike.hw.record import MODEL as MODEL
from pyrospike.hw.record import DesignRecord, decode_manifest, read_record
from pyrospike.hw.stage import Probe
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model, load_model

RTL = "rtl"
MAPPED = "mapped"
Microphone = Literal["i2s"]


class MicrophoneRecord(Struct, frozen=True):
    kind: Microphone
    gain_db: int
    sample_rate_hz: float
    lowest_clock_mhz: float  # at which this plan would keep up with the sound
    resources: Resources  # beside the core's


class Manifest(DesignRecord, frozen=True, kw_only=True):
    prefix: str  # of every Verilog module
    synthesis_sources: list[str]  # within the folder: a file of `RTL`, or its twin in `MAPPED`
    board: Board
    model_hash: str
    stream: bool
    bus_bits: int  # of `s_axis`
    latency_cycles: int
    interval_cycles: int  # from a packet's first beat until the core is at rest
    resources: Resources
    stages: list[StageEstimate]
    probes: dict[str, list[Probe]]  # by stage, in order
    alternatives: list[tuple[int, Resources]]  # latency and area of the other good plans
    slots: list[LoadableLayer]  # by layer, if the core is loadable
    microphone: MicrophoneRecord | None = None

    @property
    def axi_top(self) -> str:
        """The module with the core's own ports."""
        return axi_module(self.prefix, microphone=self.microphone is not None)


@dataclass(frozen=True)
class Design:
    """Simulation and synthesis read the Verilog that is in the folder, edited or not."""

    folder: Path
    manifest: Manifest
    trained: FloatModel
    network: Network  # as the core runs it: in hops or steps, if it streams

    @property
    def bus(self) -> InputBus:
        return InputBus(input_layout(self.network.input), self.manifest.bus_bits)

    def for_steps(self, steps: int) -> "Design":
        """The same core, for samples of another length. Only one that keeps its state takes any."""
        if not isinstance(self.network, StepNetwork) or steps == self.network.model.steps:
            return self
        model = Model(self.trained, self.network.model).for_steps(steps)
        network = structs.replace(self.network, model=model.integer)
        return replace(self, trained=model.trained, network=network)

    def verilog(self) -> dict[str, bytes]:
        paths = entries_of(self.folder / RTL) if (self.folder / RTL).is_dir() else []
        sources = {path.name: path.read_bytes() for path in paths if path.suffix == ".v"}
        if not sources:
            raise InputError(f"{self.folder / RTL}: holds no Verilog. Run `pyrospike build` again.")
        return sources

    def synthesis_sources(self) -> dict[str, bytes]:
        """By file name, as `verilog` gives them."""
        paths = [self.folder / name for name in self.manifest.synthesis_sources]
        if missing := [path for path in paths if not path.is_file()]:
            raise InputError(f"{missing[0]}: is missing. Run `pyrospike build` again.")
        return {path.name: path.read_bytes() for path in paths}


def load_design(folder: Path) -> Design:
    read_record(folder)  # another version is told so, not that a field is missing
    manifest = decode_manifest(folder, Manifest)
    model = load_model(folder / MODEL)
    if model.integer is None:
        raise InputError(f"{folder / MODEL}: is not quantized. Run `pyrospike build` again.")
    network = as_stream(model.integer) if manifest.stream else model.integer
    return Design(folder, manifest, model.trained, network)
