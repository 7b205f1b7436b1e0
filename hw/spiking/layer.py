"""The stage of a spiking layer."""

from dataclasses import replace

from amaranth.hdl import Cat, Module, Value
from amaranth.lib import data, stream, wiring

from pyrospike.hw.blocks.logic import flow, index_bits, lookup, named, shape_of, strobe_after
from pyrospike.hw.blocks.loops import nest
from pyrospike.hw.blocks.parameters import Parameters
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.layout import Axis
from pyrospike.hw.spiking.design import LayerDesign
from pyrospike.hw.spiking.encoder import Repeat, TrainTable, Unroll
from pyrospike.hw.spiking.folded import GATED, FoldedDesign, FoldedSums, GatedSum
from pyrospike.hw.spiking.kernel import Kernel, KernelDesign
from pyrospike.hw.spiking.neurons import NeuronBank
from pyrospike.hw.spiking.pad import PadRows
from pyrospike.hw.spiking.pool import Pooler
from pyrospike.hw.spiking.reading import feed
from pyrospike.hw.spiking.row_sum import RowSum
from pyrospike.hw.spiking.rows import RowBuffer
from pyrospike.hw.spiking.step_chain import StepChain
from pyrospike.hw.spiking.window import SlidingWindow
from pyrospike.hw.stage import Probe, Stage

TABLES = ("weights", "constants")


class SpikingLayerStage(Stage):
    """A spiking layer. It takes `design.input` and gives `design.result`.

    Its kernel is `layer.kernel`, at a stride of `layer.stride`, with weights of
    `design.work.weight_bits` bits.

    If `layer.tied`, all rows of the kernel have the same weights.

    If `design.choice.summed_rows`, it adds up each `design.choice.summed_rows` rows of its input
    before it multiplies.

    If `chained`, an element of `i` is a whole train of `design.steps_at_once` steps, the first in
    its lowest bit, and each step has kernels and neurons of its own.

    If `design.choice.keeps_trains`, an element of `o` is a whole train.

    If `design.work.kept`, it keeps the last `design.work.kept` rows of its input for the next hop.

    If `pooled`, it takes the `layer.pool_kind` of each block of `layer.pool` `pooled`.

    If `design.tables`, in each cycle, each lane multiplies `design.sums.inputs` inputs by the
    weights of `design.sums.outputs` channels.

    From the outside in, beats run over rows, columns, channels and steps; a beat's lanes are
    neighbouring columns. They pass a row buffer, the weighted sums, the neurons, any pool and a
    queue. A current is ready `design.current_latency` cycles after the row buffer starts its last
    beat.

    Only the two ends stall. The row buffer starts a beat only while the queue has room for all that
    is under way, so no stall signal runs through the datapath. Every width holds its worst case.
    """

    def __init__(self, design: LayerDesign) -> None:
        self._design = design
        self._layer = layer = design.whole_work.layer
        self._pooled, self._chained = "", design.steps_at_once > 1
        if layer.pool != (1, 1):
            self._pooled = "currents" if layer.pool_currents else "spikes"
        least, most = (end + layer.bias for end in design.work.sum_ranges)
        widest = shape_of(min(int(least.min()), -1), int(most.max()))
        whole_bytes = max(8, 1 << index_bits(widest.width))  # quick to unpack
        currents = Probe("currents", replace(design.currents, bits=whole_bytes, signed=True))
        # A probe cannot know a loaded bias, nor hold the currents of several steps.
        probes = [] if design.work.loadable or self._chained else [currents]
        if layer.readout == "spikes":
            probes.append(Probe("spikes", design.spikes, train=design.choice.makes_trains))
        last = "output" if layer.readout == "spikes" else "membranes"
        probes.append(Probe(last, design.result, train=design.choice.keeps_trains))
        super().__init__(
            layer.name,
            design.input.payload,
            design.result.payload,
            probes,
            loadable=design.work.loadable,
        )
        if isinstance(design.sums, KernelDesign):
            self.parts["kernel"] = Kernel(design.sums)
        elif design.sums.adders and design.currents.lanes * design.currents.group > 1:
            self.parts[GATED] = GatedSum(design.sums)
        for name, table in zip(TABLES, design.tables, strict=False):
            self.parts[name] = Parameters(table, design.storage, loadable=self.loadable)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        design, storage = self._design, self._design.storage
        rows = RowBuffer(design.scan, storage)
        queue = Queue(design.spike_pool.result.payload, *design.output_queue, storage)

        beats, readers = wiring.flipped(self.i), []
        if count := design.choice.summed_rows:
            beats = feed(m, beats, "row_sum", RowSum(design.input, count, storage))
        if any(design.padding):
            padding = PadRows(design.source, *design.padding, early=design.pads_early)
            beats = feed(m, beats, "padding", padding)
        beats = feed(m, beats, "rows", rows)
        if isinstance(design.sums, FoldedDesign):
            readers.append(FoldedSums(design.sums, design.currents, self))
            beats = feed(m, beats, "sums", readers[-1])
        else:
            beats = self._unrolled_sums(m, beats)
        if "currents" in self.probes:
            self._observe_currents(m, beats)
        if design.current_pool.size != (1, 1):
            beats = feed(m, beats, "current_pool", Pooler(design.current_pool))

        pooled = design.current_pool.result
        if design.repeats_current:
            waiting = Queue(pooled.payload, *design.current_queue, storage)
            repeat = Repeat(pooled.payload, design.work.steps)
            beats = feed(m, feed(m, beats, "waiting", waiting), "repeater", repeat)
            m.d.comb += [rows.run.eq(waiting.room), repeat.run.eq(queue.room)]
        else:
            m.d.comb += rows.run.eq(queue.room)

        if design.trains:
            beats = feed(m, beats, "trains", TrainTable(design.trains, pooled, storage.device))
        elif self._chained:
            beats = feed(m, beats, "neurons", StepChain(design.neurons, pooled))
        else:
            stepped = replace(pooled, steps=design.work.steps)
            readers.append(NeuronBank(design.neurons, stepped))
            beats = feed(m, beats, "neurons", readers[-1])
        if "spikes" in self.probes:
            self.probes["spikes"].drive(m, beats.valid, beats.p)
        if design.spike_pool.size != (1, 1):
            beats = feed(m, beats, "spike_pool", Pooler(design.spike_pool))
        beats = feed(m, beats, "queue", queue)
        if design.choice.train_lanes:
            beats = feed(m, beats, "unroll", Unroll(design.spike_pool.result, design.result))
        wiring.connect(m, beats, wiring.flipped(self.o))
        list(self.probes.values())[-1].drive(m, self.o.valid & self.o.ready, self.o.p)
        self._add_tables(m, readers)
        return m

    def _add_tables(self, m: Module, readers: list[wiring.Component]) -> None:
        loadable = self.loadable
        words = wiring.flipped(self.load_i) if loadable else None
        for name, reader in zip(TABLES[: len(self._design.tables)], readers, strict=False):
            memory = self.instantiate(m, name, name)
            m.d.comb += [memory.address.eq(reader.address), reader.entry.eq(memory.entry)]
            if loadable:
                wiring.connect(m, words, memory.load_i)
                words = memory.load_o
        if loadable:
            wiring.connect(m, words, wiring.flipped(self.load_o))

    def _unrolled_sums(self, m: Module, strips: stream.Interface) -> stream.Interface:
        design, work = self._design, self._design.work
        stride = 1 if design.row_passes > 1 else work.row_stride
        window = SlidingWindow(design.scan, design.window_height, stride, design.storage, work.kept)
        windows, currents = feed(m, strips, "window", window), design.currents
        payload = currents.payload
        if self._chained:
            payload = Axis("step", payload, design.steps_at_once)
        sums = flow(payload).create(path=("sums",))
        for lane in range(currents.lanes):
            first, width = lane * self._layer.stride[1], self._layer.kernel[1]
            taps = Cat(row[first + at] for row in windows.p for at in range(width))
            if not self._chained:
                self._add_kernel(m, f"lane{lane}", taps, sums.p[lane])
                continue
            trains = named(m, taps, f"lane{lane}_trains")
            for step, totals in enumerate(sums.p):
                spikes = trains[step :: design.steps_at_once]
                self._add_kernel(m, f"lane{lane}_step{step}", spikes, totals[lane])
        valid = strobe_after(m, windows.valid, design.sums.latency, name="in_kernels")
        m.d.comb += sums.valid.eq(valid)
        if design.row_passes == 1:
            return sums
        adding = Reduce(currents, design.source.steps, design.row_passes, None, design.storage)
        return feed(m, sums, "all_rows", adding)

    def _add_kernel(self, m: Module, name: str, taps: Value, totals: data.View) -> None:
        kernel = self.instantiate(m, name, "kernel")
        m.d.comb += kernel.window.eq(taps)
        if self._design.row_passes == 1:
            m.d.comb += totals.eq(kernel.sums)
        else:  # the totals are wider than one row's sums
            m.d.comb += [total.eq(part) for total, part in zip(totals, kernel.sums, strict=True)]

    def _observe_currents(self, m: Module, sums: stream.Interface) -> None:
        """The datapath never forms the true current, so the probe adds the offset back."""
        design = self._design
        layout = self.probes["currents"].layout
        offsets = (design.least + self._layer.bias).tolist()
        group, _ = nest(m, sums.valid, probe_group=layout.loops[2], probe_step=layout.steps)
        offsets = [
            lookup(offsets[channel :: layout.group], group.index, layout.bits)
            for channel in range(layout.group)
        ]
        currents = (
            (sums.p[lane][channel] + offsets[channel])[: layout.bits]
            for lane, channel, _ in layout.elements()
        )
        self.probes["currents"].drive(m, sums.valid, Cat(currents))
