"""The constants of the Mel front end, and what the firmware shares with the readers of sound."""

from msgspec import Struct

DEAD = "the sound is silent, constant or only a faint noise: check the microphone and its gain"
STEADY = "the sound is only a steady hiss or hum: check the microphone"
OVERDRIVEN = "the sound is overdriven or garbled: lower the gain, or check the sample format"
CUT_OFF = "the recording is cut off: copy it again"
MORE_FOLLOWS = (
    "more bytes follow the length in the header, as when files are joined or a recorder loses "
    "power: export the whole recording again"
)
SIZE_LIMIT = "the recorder stopped at the size limit of WAV: pipe raw samples, and give --rate"

# A hop's variance below this is a converter's own noise. It is -75 dBFS, or 6 steps of 16 bits.
FAINT_POWER = 10**-7.5
# A loose or floating wire gives stray clicks, with no noise between them. So a hop is stuck if over
# this share of its samples differ from the one before by less than so many steps of 16-bit audio.
STUCK_SHARE, REPEAT_STEPS = 0.9, 0.5
# Sound is overdriven if over this share of its samples lie beyond this part of full scale. Half of
# random words do, and no training sound keeps a share of even an eighth up for 2 s.
LOUD_SHARE, LOUD_LEVEL = 0.35, 0.5
PCM_FULL_SCALE = 32768
SHORTEST_FFT = 64  # samples, in the C and in the fabric
BARE_WAV_BYTES = 44  # the shortest header
UNKNOWN_WAV_BYTES = 0x7F00_0000  # a recorder that writes to a pipe claims at least this many
ARECORD_WAV_BYTES = 1 << 31  # `arecord` claims this many, and stops after them
TAG_BYTES = 4096  # may follow the stated end of a file


class MelFrontEnd(Struct, frozen=True, tag="mel", forbid_unknown_fields=True):
    """Centred, zero-padded Hann frames; power; Slaney filters; 10 log10 with a fixed floor."""

    rate: int = 16_000
    clip_samples: int = 80_000
    window: int = 1024
    hop: int = 320
    bands: int = 64
    floor_db: float = -100.0
    # Other choices, which an imported model may have made.
    htk: bool = False  # HTK's Mel scale
    equal_area: bool = True  # or the filters are of equal height
    low_hz: float = 0.0
    high_hz: float | None = None  # by default, half the rate
    taper: int | None = None  # samples of Hann window in the middle of `window`; by default, all
    floor_added: bool = False  # to the power, and not a lower limit on it
    # The top of the band that the model's fires had, if it is below `top_hz`; 0 for no band at all.
    needed_hz: float | None = None

    def __post_init__(self) -> None:
        if not (1000 <= self.rate <= 192_000 and 1 <= self.bands <= 512):
            raise ValueError("the rate must be 1 to 192 kHz, and the bands 1 to 512")
        if not (1 <= self.hop <= self.window <= 1 << 14 and self.window % 2 == 0):
            raise ValueError("the window must be even, from one hop to 16384 samples")
        if not (2 * self.window < self.clip_samples <= 60 * self.rate and self.frames <= 4096):
            raise ValueError("a clip must be over two windows, and at most 60 s and 4096 frames")
        if not (0 <= self.low_hz <= self.top_hz - self.bands and self.top_hz <= self.rate / 2):
            raise ValueError("the bands must lie from 0 Hz to half the rate, 1 Hz or more apart")
        if self.needed_hz and not self.top_hz / 8 <= self.needed_hz <= self.top_hz:
            raise ValueError("the needed band must reach an eighth to all of the way to the top")
        if not 2 <= (self.taper or self.window) <= self.window:
            raise ValueError("the taper must be from 2 samples to the window")
        if not -200 <= self.floor_db <= 0:
            raise ValueError(f"the floor must be -200 to 0 dB, not {self.floor_db}")

    @property
    def top_hz(self) -> float:
        return self.rate / 2 if self.high_hz is None else self.high_hz

    @property
    def suits_our_ffts(self) -> bool:
        return self.window >= SHORTEST_FFT and self.window.bit_count() == 1

    @property
    def frames(self) -> int:
        return 1 + self.clip_samples // self.hop

    @property
    def values(self) -> int:
        return self.frames * self.bands
