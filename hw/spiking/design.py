"""One way to build a spiking layer: its parts, their area and their timing."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil

import numpy as np

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Ints
from pyrospike.hw.blocks.logic import shape_of
from pyrospike.hw.blocks.parameters import Parameters, ParameterTable
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.reduce import Reduce
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import Layout, counted
from pyrospike.hw.spiking.encoder import Repeat, TrainDesign, TrainTable, Unroll
from pyrospike.hw.spiking.folded import FoldedDesign
from pyrospike.hw.spiking.kernel import KernelDesign
from pyrospike.hw.spiking.neurons import NeuronDesign
from pyrospike.hw.spiking.pad import PadRows
from pyrospike.hw.spiking.pool import PoolDesign
from pyrospike.hw.spiking.reading import paced, scan_ends
from pyrospike.hw.spiking.row_sum import RowSum
from pyrospike.hw.spiking.rows import RowBuffer, Scan
from pyrospike.hw.spiking.step_chain import StepChain
from pyrospike.hw.spiking.window import SlidingWindow
from pyrospike.hw.spiking.workload import Room, Workload


@dataclass(frozen=True)
class Unrolled:
    """Weights in logic: `lanes` whole positions a cycle, each lane with up to `dsps` DSPs."""

    lanes: int = 1
    dsps: int = 0
    chains: bool = True  # whether its counters take carry chains


@dataclass(frozen=True)
class Folded:
    """Weights in memory: `span` columns of `inputs` channels, for `outputs` channels, a cycle.

    Several `lanes` share each weight, and need a span as wide as the kernel.
    """

    span: int = 1
    inputs: int = 1
    outputs: int = 1
    lanes: int = 1


@dataclass(frozen=True)
class Choice:
    sums: Unrolled | Folded
    # For a constant input: look whole trains up, and send this many columns a beat. With 0, the
    # current is repeated into ordinary neurons.
    train_lanes: int = 0
    # For tied weights: add up this many of the input's rows first. That is less work, but it
    # cannot start before the last of them.
    summed_rows: int = 0
    # For a linear layer in a stream: leave the kept rows until the hop has come. That is slower,
    # but stores fewer partial sums.
    all_rows_first: bool = False
    # Send whole trains, to a layer that takes all steps at once.
    keeps_trains: bool = False

    @property
    def makes_trains(self) -> bool:
        return self.keeps_trains or self.train_lanes > 0


@dataclass(frozen=True)
class LayerDesign:
    whole_work: Workload
    choice: Choice
    input: Layout
    storage: Storage

    @cached_property
    def work(self) -> Workload:
        """What is left after any sum of the rows."""
        count = self.choice.summed_rows
        return self.whole_work.summed(count) if count else self.whole_work

    @cached_property
    def source(self) -> Layout:
        count = self.choice.summed_rows
        return RowSum.result(self.input, count) if count else self.input

    @property
    def steps_at_once(self) -> int:
        """All, if the input is whole trains. Each step then has kernels and neurons of its own."""
        return self.whole_work.source.steps // self.input.steps

    @property
    def row_passes(self) -> int:
        return self.work.row_passes if isinstance(self.choice.sums, Unrolled) else 1

    @property
    def window_height(self) -> int:
        return self.work.layer.kernel[0] // self.row_passes

    @cached_property
    def least(self) -> Ints:
        """What the datapath leaves out of each channel's sum."""
        return self.sums.least * self.row_passes

    @cached_property
    def scan(self) -> Scan:
        """Unrolled sums take every row once, in strips. Folded ones come back for each term."""
        work, sums = self.work, self.choice.sums
        height, width = work.layer.kernel
        down, across = work.row_stride, work.layer.stride[1]
        rows, columns = work.extent
        left = work.layer.padding[1][0]
        taps = width if isinstance(sums, Unrolled) else sums.span
        strips = partial(
            Scan,
            PadRows.result(self.source, *self.padding),
            columns=ceil(work.columns / sums.lanes),
            stride=sums.lanes * across,
            span=taps + (sums.lanes - 1) * across,
            left=left,
            padded=left > 0 or columns > self.source.columns,
        )
        if isinstance(sums, Unrolled):
            return strips(rows=rows, group=self.source.channels)
        repeats = len(work.weights) // sums.outputs
        terms = partial(strips, group=sums.inputs, column_taps=width // taps, repeats=repeats)
        # If each sum is finished before the next begins, few partial sums need be stored. That
        # takes all the kernel's rows at once, so a linear layer does it only by choice.
        rows_at_hand = not work.dense or height == 1 or self.choice.all_rows_first
        terms = partial(terms, repeats_first=rows_at_hand and self.source.steps > 1)
        if work.dense and not work.kept:
            return terms(rows=rows)
        return terms(rows=work.rows, row_taps=height, row_stride=down, kept=work.kept)

    @property
    def padding(self) -> tuple[int, int]:
        """The rows of zeros above and below the source."""
        above = self.work.layer.padding[0][0]
        return above, max(self.work.extent[0] - above - self.source.rows, 0)

    @property
    def pads_early(self) -> bool:
        """Not if the zeros alone make an output, which an idle core must not give."""
        return self.padding[0] < self.work.layer.kernel[0]

    @cached_property
    def sums(self) -> KernelDesign | FoldedDesign:
        work = self.work
        if isinstance(sums := self.choice.sums, Unrolled):
            return work.kernel(sums.dsps, self.storage.device, chains=sums.chains)
        lanes, span = sums.lanes, sums.span
        weights = work.weights, work.weight_bits, work.sum_ranges
        return FoldedDesign(*weights, self.scan, span, lanes, self.storage, work.tied_rows)

    @property
    def room(self) -> Room:
        return Room(self.work.weight_bits, int(self.neurons.bits.max()))

    @cached_property
    def tables(self) -> list[ParameterTable]:
        """A folded layer's weights; then its neurons' constants, if they need a table."""
        if not isinstance(self.sums, FoldedDesign):
            return []
        group = self.currents.group
        constants = [self.neurons.table(group)] if self.neurons.has_table(group) else []
        return [self.sums.table(), *constants]

    @cached_property
    def neurons(self) -> NeuronDesign:
        return self.work.neurons(self.least)[0]

    @cached_property
    def trains(self) -> TrainDesign | None:
        tabled = self.choice.makes_trains and self.work.constant
        return self.work.neurons(self.least)[1] if tabled else None

    @property
    def repeats_current(self) -> bool:
        return self.work.constant and not self.trains

    @cached_property
    def currents(self) -> Layout:
        work, channels = self.work, len(self.work.weights)
        group, bits = channels // self.scan.repeats, self.sums.sum_bits
        if self.row_passes > 1:
            bits = shape_of(0, int(self.sums.reach.max()) * self.row_passes).width
        steps, lanes = self.source.steps, self.choice.sums.lanes
        return Layout(work.rows, work.columns, channels, steps, lanes, group, bits)

    def _pool(self, source: Layout, *, spikes: bool) -> PoolDesign:
        layer = self.work.layer
        size = layer.pool if spikes != layer.pool_currents else (1, 1)
        if layer.pool_kind == "sum":
            return PoolDesign(source, size, "sum", self.storage)
        return PoolDesign(source, size, "or" if spikes else "max", self.storage)

    @cached_property
    def current_pool(self) -> PoolDesign:
        return self._pool(self.currents, spikes=False)

    @cached_property
    def spikes(self) -> Layout:
        steps = self.work.steps
        if self.choice.makes_trains:
            return replace(self.current_pool.result, bits=steps)
        return self.neurons.result(self.current_pool.result)

    @cached_property
    def spike_pool(self) -> PoolDesign:
        return self._pool(self.spikes, spikes=True)

    @cached_property
    def result(self) -> Layout:
        pooled = self.spike_pool.result
        if lanes := self.choice.train_lanes:
            return replace(pooled, steps=self.work.steps, lanes=lanes, bits=1)
        return pooled

    @cached_property
    def current_latency(self) -> int:
        """From the start of a beat in the row buffer to its pooled current."""
        reading = RowBuffer.latency(self.scan, self.storage)
        adding = Reduce.LATENCY if self.row_passes > 1 else 0
        return reading + self.sums.latency + adding + self.current_pool.latency

    @cached_property
    def current_queue(self) -> tuple[int, int]:
        """`in_flight` and `backlog` of the queue before `Repeat`."""
        return self.current_latency, self.currents.loops[2] + 1

    @cached_property
    def output_queue(self) -> tuple[int, int]:
        """`in_flight` and `backlog` of the last queue."""
        before = Repeat.LATENCY if self.repeats_current else self.current_latency
        neurons = TrainTable.LATENCY if self.trains else self.neurons.latency(self.currents.group)
        if self.steps_at_once > 1:
            neurons = self.steps_at_once
        backlog = self.spike_pool.result.row_beats if self.choice.train_lanes else 2
        return before + neurons + self.spike_pool.latency, backlog

    @cached_property
    def busy_cycles(self) -> int:
        stepping = self.result.beats if self.choice.train_lanes else self.spikes.beats
        return max(self.scan.rows * self.scan.row_beats - self.scan.beats_ahead, stepping)

    @cached_property
    def datapath_cost(self) -> Resources:
        """Everything but the row buffer, which alone depends on the layer before."""
        total = self.sums.cost * (self.currents.lanes * self.steps_at_once)
        total += self.current_pool.cost + self.spike_pool.cost
        if self.row_passes > 1:
            total += Reduce.cost_of_sums(self.currents, self.source.steps, self.storage)
        if self.choice.train_lanes:
            total += Unroll.cost(self.result, self.storage.device)
        queue = Queue.cost(self.spike_pool.result.width, *self.output_queue, self.storage)
        return total + self._feeding_cost() + self._firing_cost() + queue

    def _feeding_cost(self) -> Resources:
        """Of what the lanes share: the window, or the tables and their counters."""
        storage, loadable, group = self.storage, self.work.loadable, self.currents.group
        if isinstance(self.sums, KernelDesign):
            return SlidingWindow.cost(self.scan, self.window_height, storage)
        weights = Parameters.cost(*self.sums.table_size, storage, loadable=loadable)
        total = self.sums.shared_cost + weights
        if self.neurons.has_table(group):
            width = self.neurons.table(group).width
            total += Parameters.cost(self.scan.repeats, width, storage, loadable=loadable)
        return total

    def _firing_cost(self) -> Resources:
        """Of what makes spikes of the pooled currents."""
        pooled, device = self.current_pool.result, self.storage.device
        if self.trains:
            return self.trains.cost(pooled, device)
        if self.steps_at_once > 1:
            return StepChain.cost(self.neurons, pooled, device)
        total = self.neurons.cost(pooled, device)
        if self.repeats_current:
            total += Queue.cost(pooled.width, *self.current_queue, self.storage)
            total += Resources(lut=6, ff=pooled.width)
        return total

    @cached_property
    def cost(self) -> Resources:
        total = self.datapath_cost + RowBuffer.cost(self.scan, self.storage)
        if any(self.padding):
            total += PadRows.COST
        if count := self.choice.summed_rows:
            total += RowSum.cost(self.input, count, self.storage)
        return total

    def row_times(self, arrivals: Ints) -> Ints:
        """When each output row's last beat leaves, from when each input row's last beat came."""
        ends, height = self._scanned(arrivals), self.work.layer.pool[0]
        last_of_pool = slice(height - 1, None, height)
        in_flight, _ = self.output_queue
        drain = in_flight + Queue.LATENCY
        if self.choice.train_lanes:
            return self._stepped(ends[last_of_pool], self.result, drain + Unroll.LATENCY)
        if not self.repeats_current:
            return ends[last_of_pool] + drain
        to_repeat = self.current_latency + Queue.LATENCY
        if self.work.layer.pool_currents:
            return self._stepped(ends[last_of_pool], self.spikes, to_repeat) + drain
        return self._stepped(ends, self.spikes, to_repeat)[last_of_pool] + drain

    def _scanned(self, arrivals: Ints) -> Ints:
        """When the row buffer starts the last beat of each row of currents."""
        scan = self.scan
        if count := self.choice.summed_rows:
            arrivals = arrivals[count - 1 :: count] + RowSum.LATENCY
        if any(self.padding):
            row_beats = self.source.row_beats
            first = row_beats - 1 if self.pads_early else int(arrivals[0])
            arrivals = paced(np.pad(arrivals, self.padding), row_beats, first)
        ends = scan_ends(scan, arrivals)
        if isinstance(self.sums, FoldedDesign):
            return ends[-self.work.rows :]
        # The window gives nothing until it is full, and then skips rows by the stride.
        return ends[self.work.layer.kernel[0] - self.work.kept - 1 :: self.work.row_stride]

    def _stepped(self, ends: Ints, stepped: Layout, delay: int) -> Ints:
        """Row ends after a part that spends a cycle on each step of a constant current."""
        _, _, groups, steps = stepped.loops
        feed = self.scan.row_beats
        first_columns = min(ceil(feed * stepped.lanes / stepped.columns), feed)
        # After a row's last current, its last columns are still to be sent, or all that could not
        # be sent while the row came in.
        last_columns = groups * (steps - 1) + 1
        backlog = stepped.row_beats - (feed - first_columns) - (groups - 1)
        return paced(ends + delay + max(last_columns, backlog) - 1, stepped.row_beats, 0)

    def describe(self) -> str:
        sums = self.choice.sums
        if isinstance(sums, Unrolled):
            memory, work = "logic", counted(sums.lanes, "position")
            if not sums.chains:
                memory = "logic without carry chains"
            if self.row_passes > 1:
                work = "1 row"
            if self.steps_at_once > 1:
                work += f" x {self.steps_at_once} steps"
        else:
            memory = "RAM" if self.work.loadable else "ROM"
            work = f"{sums.span * sums.inputs} x {sums.outputs}"
            if sums.lanes > 1:
                work += f" x {sums.lanes}"
        text = f"weights in {memory}, {work} a cycle"
        if self.scan.beats_ahead:
            text += f", {counted(self.scan.beats_ahead, 'more cycle')} between hops"
        if count := self.choice.summed_rows:
            text = f"{count} rows summed, {text}"
        return f"{text}, train tables" if self.trains else text
