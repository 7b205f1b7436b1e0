"""One core's firmware folder: the C sources, and the headers and tables made from its model."""

from dataclasses import dataclass
from itertools import product
from math import ceil
from pathlib import Path
from typing import Literal

from pyrospike.boards import system
from pyrospike.common.arrays import Ints
from pyrospike.common.templates import render
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.data.sensors.spec import SensorFrontEnd
from pyrospike.detection import rules
from pyrospike.detection.follower import usual_hop
from pyrospike.firmware.audio import tables as audio_tables
from pyrospike.firmware.floats.files import float_files
from pyrospike.firmware.sensors import tables as sensor_tables
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.network import Network
from pyrospike.graph.steps import run_samples
from pyrospike.hw.bus import registers
from pyrospike.hw.bus.axi import BUS_BYTES
from pyrospike.hw.layout import BUS_BITS, input_layout, input_words
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import network_hash
from pyrospike.quantize.units import output_scale

FIRMWARE = "firmware"  # within a core's folder
_HERE = Path(__file__).parent
# A wait gives up after the time of this many packets, in case the clock is slower than planned,
# and a time that covers a busy memory.
_TIMEOUT_INTERVALS, _TIMEOUT_MICROSECONDS = 10, 50_000
_FOR_A_DMA, _FOR_A_STREAM = ("dma.c",), ("data.c", "hops.c", "hops.h")

Source = Literal["audio", "sensors"]


@dataclass(frozen=True)
class Buffer:
    """The sizes of the input, and of the memory that a DMA reads and writes."""

    packet_bytes: int  # of a whole sample
    input_bytes: int  # that the core takes for each result
    result_offset: int
    size: int

    @classmethod
    def of(cls, network: Network) -> "Buffer":
        line = system.CACHE_LINE_BYTES
        whole, packet = (input_layout(n.input).beats * BUS_BYTES for n in (network.whole, network))
        offset = ceil(packet / line) * line
        size = offset + ceil((1 + network.score_count) * BUS_BYTES / line) * line
        return cls(whole, packet, offset, size)


def why_no_c_front_end(
    frontend: MelFrontEnd | SensorFrontEnd | None, sample_shape: tuple[int, ...], bits: int = 8
) -> str | None:
    """None if the firmware can feed a network that takes such samples, in codes of `bits`."""
    shapes: list[tuple[int, ...]]
    match frontend:
        case MelFrontEnd(frames=frames, bands=bands):
            if not frontend.suits_our_ffts:
                return "its window must be a power of two from 64"
            shapes = [(frames, bands, 1), (1, 1, frames, bands)]  # in the second, a frame is a step
        case SensorFrontEnd():
            shapes = [(1, len(frontend.features), 1)]
        case _:
            return "none is stated"
    if bits < 8:
        return "its codes have fewer than 8 bits"
    if sample_shape not in shapes:
        return "the network takes its input in another shape"
    return None


def source_of(trained: FloatModel, network: Network) -> Source | None:
    """Which C front end feeds the network, if any does."""
    if not trained.is_detector:
        return None
    form = network.whole.input
    if why_no_c_front_end(trained.frontend, form.sample_shape, form.bits):
        return None
    return "audio" if isinstance(trained.frontend, MelFrontEnd) else "sensors"


def takes_floats(trained: FloatModel, network: Network) -> bool:
    """Whether the firmware has `floats.h`."""
    return trained.is_imported and not source_of(trained, network)


def firmware_files(
    trained: FloatModel,
    network: Network,
    golden: Ints,
    *,
    slot: system.CoreSite,
    latency_cycles: int,
    interval_cycles: int,
    clock_mhz: float,
) -> dict[str, str]:
    """`golden` holds the input codes of the golden vectors, as whole samples."""
    source = source_of(trained, network)
    interval = ceil(interval_cycles / clock_mhz)
    values = {
        "network": network,
        "trained": trained,
        "classes": trained.classes,
        "scale": output_scale(trained, network),
        "takes_floats": takes_floats(trained, network),
        "calibration": trained.calibration,
        "source": source,
        "slot": slot,
        "model_hash": network_hash(network),
        "buffer": Buffer.of(network),
        "vectors": _vectors(network, golden),
        "latency_cycles": latency_cycles,
        "interval_cycles": interval_cycles,
        "interval_microseconds": interval,
        "timeout_microseconds": _TIMEOUT_MICROSECONDS + _TIMEOUT_INTERVALS * interval,
        "cache_line_bytes": system.CACHE_LINE_BYTES,
        "magic": registers.MAGIC,
        "registers": registers.REGISTERS.values(),
        "flags": registers.FLAG_FIELDS,
        "dma": system.DMA_CHANNELS | system.DMA_REGISTERS | system.DMA_BITS,
        "dma_length_bits": system.DMA_LENGTH_BITS,
    }
    generated = ["model.h", "registers.h", "vectors.c"]
    folders = {"driver": "lib", "ports": "ports"}
    programs = [_HERE / "programs/replay.c"]
    if source:
        states = [rules.next_state(*bits) for bits in product((False, True), repeat=5)]
        values |= {"rules": rules, "next_states": states, "places": _places(network.whole.input)}
        generated.append("detection.h")
        folders |= {"detection": "lib", source: "lib"}
        others = {"audio": "source_sensors.c", "sensors": "source_audio.c"}[source]
        programs = [path for path in (_HERE / "programs").glob("*.[ch]") if path.name != others]

    files = {f"programs/{path.name}": path.read_text() for path in programs}
    for folder, place in folders.items():
        files |= {f"{place}/{p.name}": p.read_text() for p in (_HERE / folder).glob("*.[ch]")}
    for name in _FOR_A_DMA if network.streaming else _FOR_A_STREAM:
        del files[f"lib/{name}"]
    if network.keeps_state:
        del files["lib/hops.c"], files["lib/hops.h"]
    files |= {f"lib/{name}": render(_HERE / f"templates/{name}.j2", **values) for name in generated}
    if source:
        files |= _front_end_files(trained, network, source)
    if takes_floats(trained, network):
        files |= float_files(trained, network)
    files["Makefile"] = (_HERE / "firmware.mk").read_text()
    return dict(sorted(files.items()))


def _vectors(network: Network, codes: Ints) -> list[tuple[int, int, list[int], list[int]]]:
    results = run_samples(network, codes)
    columns = results.labels, results.flags, results.scores, input_words(network.whole.input, codes)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _places(form: InputFormat) -> dict[str, int]:
    """`input_layout` as strides, in codes, for a front end's rows and columns."""
    layout, word = input_layout(form), BUS_BITS // form.bits
    if form.steps > 1:
        sizes = form.steps, layout.channels, word, layout.group, form.steps * word
    else:
        sizes = layout.rows, layout.columns, layout.row_beats * word, layout.columns, 0
    return dict(zip(("ROWS", "COLUMNS", "ROW_STRIDE", "RUN", "RUN_STRIDE"), sizes, strict=True))


def _front_end_files(trained: FloatModel, network: Network, source: Source) -> dict[str, str]:
    if source == "audio":
        values = audio_tables.template_values(trained.mel)
        values["hop_seconds"] = usual_hop(trained, network)
    else:
        values = sensor_tables.template_values(trained.sensors)
    names = "frontend.h", "frontend.c"
    return {f"lib/{name}": render(_HERE / source / f"{name}.j2", **values) for name in names}
