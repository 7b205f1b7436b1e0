"""What a listener is built from, and its area and time."""

from dataclasses import dataclass
from math import ceil

from pyrospike.boards.resources import Resources
from pyrospike.data.audio.fixed_mel import MANTISSA_BITS, SAMPLE_BITS, FixedMel, fixed_tables
from pyrospike.graph.inputs import InputFormat
from pyrospike.graph.program import NUMBER_BITS, Program
from pyrospike.hw.blocks.queue import Queue
from pyrospike.hw.blocks.storage import Storage
from pyrospike.hw.layout import input_layout
from pyrospike.hw.microphone.calculator import STEP_CYCLES, Calculator, step_layout
from pyrospike.hw.microphone.i2s import FRAME_CLOCKS, I2sReceiver
from pyrospike.hw.microphone.judge import Judging
from pyrospike.hw.microphone.levels import BandLevels
from pyrospike.hw.microphone.packets import IN_FLIGHT
from pyrospike.hw.microphone.reporter import BAUD, LETTER_BITS, LINE_LETTERS
from pyrospike.hw.microphone.spectrum import FACTOR_BITS, Spectrum, entry_layout

# Without the memories, from Yosys's count for an ECP5. Its four-input LUTs are taken to be half as
# many again as these six-input ones.
_LOGIC, _CARRY_BITS = Resources(lut=1590, ff=1355), 840


@dataclass(frozen=True)
class ListenerDesign:
    frontend: FixedMel
    form: InputFormat  # of a hop
    lead_frames: int  # before the first frame of sound, so that the first window ends with a hop
    checks: Program
    judging: Judging
    patience_seconds: float  # by which a verdict may be late
    clock_hz: float
    storage: Storage

    @property
    def divider(self) -> int:
        """Cycles for each of the microphone's. A whole number keeps its clock free of jitter."""
        return round(self.clock_hz / (self.frontend.rate * FRAME_CLOCKS))

    @property
    def bit_clock_hz(self) -> float:
        return self.clock_hz / self.divider

    @property
    def rate(self) -> float:
        """The true sample rate, which is near to the model's."""
        return self.bit_clock_hz / FRAME_CLOCKS

    @property
    def baud_divider(self) -> int:
        return round(self.clock_hz / BAUD)

    @property
    def zeros(self) -> int:
        """The samples that stand before the sound, so that a frame is centred on its first."""
        return self.frontend.window // 2 + self.lead_frames * self.frontend.hop

    @property
    def ignored_words(self) -> int:
        """Of the microphone, after a reset."""
        return I2sReceiver.ignored_words(self.zeros)

    @property
    def frame_cycles(self) -> int:
        """From one frame to the next."""
        return self.frontend.hop * FRAME_CLOCKS * self.divider

    @property
    def hop_cycles(self) -> int:
        return self.form.shape[0] * self.frame_cycles

    @property
    def busy_cycles(self) -> int:
        """The most that a frame takes. The checks run beside the next frame."""
        levels = BandLevels.busy_cycles(self.frontend) + STEP_CYCLES * self.frontend.bands
        return max(
            Spectrum.busy_cycles(self.frontend) + levels,
            Calculator.busy_cycles(self.checks) + levels,
        )

    @property
    def watchdog_cycles(self) -> int:
        return self.judging.every * self.hop_cycles + ceil(self.patience_seconds * self.clock_hz)

    @property
    def _multipliers(self) -> int:
        """For a butterfly's product, a part's square and a deviation's."""
        bits, (wide, narrow) = self.frontend.spectrum_bits, self.storage.device.multiplier_bits
        return ceil(bits / wide) * (ceil(FACTOR_BITS / narrow) + ceil(bits / narrow)) + 1

    @property
    def cost(self) -> Resources:
        frontend, storage, tables = self.frontend, self.storage, fixed_tables(self.frontend)
        lines = len(self.judging.states) << self.judging.verdict["finding"].width
        roms = [
            (len(tables.window), FACTOR_BITS - 1),
            (len(tables.cosines), FACTOR_BITS),
            (len(tables.bins), entry_layout(frontend).size),
            (1 << MANTISSA_BITS, int(tables.logarithms.max()).bit_length()),
            (len(self.checks.steps), step_layout(self.checks).size),
            (lines * LINE_LETTERS, LETTER_BITS),
        ]
        rams = [
            (2 * frontend.window, SAMPLE_BITS),
            (2 * frontend.window, frontend.spectrum_bits),
            (len(self.checks.memory), NUMBER_BITS),
        ]
        words = input_layout(self.form)
        total = _LOGIC + Queue.cost(words.width, IN_FLIGHT, words.beats, storage)
        if storage.device.lut_inputs < 6:
            total += Resources(lut=_LOGIC.lut / 2)
        total += Resources(
            dsp=self._multipliers, carry4=ceil(_CARRY_BITS / storage.device.carry_bits)
        )
        total = sum((storage.cost(*each, rom=True) for each in roms), total)
        return sum((storage.cost(*each) for each in rams), total)
