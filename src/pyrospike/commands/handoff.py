"""All that `build` writes beside the Verilog: firmware, scripts, drivers and a regression."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyrospike.boards.catalog import Board
from pyrospike.boards.handoff import CoreFacts, ListenerFacts, UnitFacts, handoff_files
from pyrospike.boards.system import CoreSite
from pyrospike.common.arrays import Ints
from pyrospike.detection.follower import usual_hop
from pyrospike.firmware.generate import FIRMWARE, Buffer, firmware_files, source_of, takes_floats
from pyrospike.frontends import front_end_of, streaming_front_end_of
from pyrospike.graph import integer
from pyrospike.graph.hops import HopNetwork
from pyrospike.graph.network import Network
from pyrospike.hw.bus.axi import BUS_BYTES
from pyrospike.hw.bus.registers import PIN_EVENTS, PIN_LEVELS, REGISTERS
from pyrospike.hw.emit import top_module
from pyrospike.hw.manifest import MANIFEST, Design, load_design
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.reporter import BAUD
from pyrospike.hw.plan.planner import Plan
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import network_hash
from pyrospike.quantize.units import output_scale

GOLDEN_VECTORS = 8
LATENCY_ALLOWANCE = 1.1  # of the regression's gate, over the planned cycles


def system_files(
    cores: Sequence[tuple[FloatModel, Plan]], board: Board, listener: ListenerDesign | None = None
) -> dict[str, str]:
    files, facts = dict[str, str](), []
    for site, (trained, plan) in zip(board.family.sites, cores, strict=False):
        firmware = firmware_files(
            trained,
            plan.network,
            golden_codes(trained, plan.network),
            slot=site,
            latency_cycles=plan.latency,
            interval_cycles=plan.interval,
            clock_mhz=board.clock_mhz,
        )
        files |= {site.path(f"{FIRMWARE}/{name}"): text for name, text in firmware.items()}
        facts.append(_facts(trained, plan, site))
    if listener:
        facts[0] = replace(facts[0], listener=_listener_facts(listener))
    return files | handoff_files(board, facts)


def _listener_facts(listener: ListenerDesign) -> ListenerFacts:
    hop_seconds = listener.hop_cycles / listener.clock_hz
    start_up = listener.ignored_words / listener.rate
    used = "STATUS", "IRQ_ENABLE", "IRQ_STATUS"
    return ListenerFacts(
        gain_db=listener.frontend.gain_db,
        sample_rate_hz=listener.rate,
        baud=BAUD,
        verdict_seconds=listener.judging.every * hop_seconds,
        first_verdict_seconds=start_up + (listener.judging.skipped + 1) * hop_seconds,
        registers={
            **{name: REGISTERS[name].offset // BUS_BYTES for name in used},
            **{field.name.upper(): field.mask for field in PIN_LEVELS},
            "CHANGES": sum(field.mask for field in PIN_EVENTS),
        },
    )


def other_cores(design: Design) -> list[Design]:
    """The designs of the models that were built beside this one."""
    folders = (design.folder / site.folder for site in design.manifest.board.family.sites[1:])
    return [load_design(folder) for folder in folders if (folder / MANIFEST).is_file()]


def golden_codes(trained: FloatModel, network: Network) -> Ints:
    """Synthetic samples, random codes, and each end of the range.

    The first is the self-test, so it is a valid alarm where there is one.
    """
    form = network.whole.input
    low, high = form.range
    shape = GOLDEN_VECTORS, *form.sample_shape
    codes: Ints = np.random.default_rng(0).integers(low, high + 1, shape).astype(form.dtype)
    codes[-2], codes[-1] = low, high
    if source_of(trained, network):
        synthetic = front_end_of(trained).synthesize(trained, GOLDEN_VECTORS - 3)
        codes[:-3] = form.encode(synthetic.x).reshape(-1, *form.sample_shape)
    results = integer.run(network.whole, codes)
    codes = codes[np.lexsort([results.labels != network.alarm, results.flags != 0])]
    return _as_one_stream(codes, network) if isinstance(network, HopNetwork) else codes


def _as_one_stream(codes: Ints, network: HopNetwork) -> Ints:
    """Sample n is moved in after the one before it by n hops, so that the core must keep rows."""
    for at in range(1, len(codes)):
        rows = min(at * network.hop, codes.shape[1])
        codes[at] = np.concatenate([codes[at - 1, rows:], codes[at, :rows]])
    return codes


def _units(trained: FloatModel, network: Network) -> UnitFacts:
    form, scale = network.input, output_scale(trained, network)
    given = (network.steps, network.classes) if network.each_step else (network.classes,)
    outputs = scale.step.tolist(), scale.offset.tolist(), given
    units = UnitFacts(form.bits, form.signed, form.step, form.offset, *outputs)
    if not takes_floats(trained, network):
        return units
    steps = (form.steps,) if form.steps > 1 else ()
    return replace(units, input_shape=(*steps, *trained.imported.input_shape))


def _facts(trained: FloatModel, plan: Plan, site: CoreSite) -> CoreFacts:
    network, buffer = plan.network, Buffer.of(plan.network)
    facts = CoreFacts(
        site=site,
        top=top_module(site.name),
        firmware=site.path(FIRMWARE),
        model_hash=f"{network_hash(network):016x}",
        classes=trained.classes,
        task=trained.outputs.task,
        alarm=network.alarm if trained.is_detector else None,
        units=_units(trained, network.whole),
        caveat=trained.caveat,
        latency_cycles=plan.latency,
        latency_limit=round(plan.latency * LATENCY_ALLOWANCE),
        bus_bits=plan.bus.bits,
        packet_bytes=buffer.packet_bytes,
        buffer_bytes=buffer.size,
        golden_vectors=GOLDEN_VECTORS,
        source=source_of(trained, network),
        hop_bytes=buffer.input_bytes if network.streaming else 0,
        keeps_state=network.keeps_state,
        hop_seconds=usual_hop(trained, network),
    )
    front_end = streaming_front_end_of(trained)
    return front_end.add_facts(trained, facts) if front_end else facts
