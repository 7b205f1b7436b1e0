"""The constants of the Mel front end."""

from msgspec import Struct

DEAD = "the sound is silent or constant: check the microphone"


class MelFrontEnd(Struct, frozen=True, tag="mel", forbid_unknown_fields=True):
    """Centred, zero-padded Hann frames; power; Slaney filters; 10 log10 with a fixed floor."""

    rate: int = 16_000
    clip_samples: int = 80_000
    window: int = 1024
    hop: int = 320
    bands: int = 64
    floor_db: float = -100.0

    @property
    def frames(self) -> int:
        return 1 + self.clip_samples // self.hop
