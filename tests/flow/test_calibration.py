"""The margin that `quantize` stores, however little fire it has to go by."""

import numpy as np
import pytest
from detectors import FRONTEND, changing_sound, small_listener

from pyrospike.data.audio.clips import labelled_samples
from pyrospike.data.audio.dataset import Part
from pyrospike.data.audio.recording import Recording
from pyrospike.families import calibration
from pyrospike.families.calibration import calibrate, calibration_for
from pyrospike.model.trained import Calibration


@pytest.mark.parametrize(
    ("leads", "expected"),
    [
        ([15], (-8, 15)),
        ([15] * 9 + [-15], (-8, 15)),  # one odd clip changes nothing
        ([15] * 6 + [4] * 4, (-4, 15)),  # a weak fire does
        ([3, 3, 5], (-1, 3)),
        ([-9, -5, 15], (0, 0)),
    ],
)
def test_the_threshold_lies_below_most_fire(leads, expected):
    assert calibration_for(np.array(leads)) == Calibration(*expected)


@pytest.mark.parametrize(
    ("held", "train", "earlier", "lead", "expected", "words"),
    [
        (3, 1, (0, 0), 9, (-4, 9), "10 held-out clips of fire"),
        (1, 1, (0, 0), 9, (-4, 9), "4 held-out clips of fire and 4 training clips of fire"),
        (0, 1, (-10, 15), 3, (-1, 3), "4 training clips of fire"),
        (0, 0, (-4, 6), 15, (-4, 6), "the model's earlier margin and synthetic crackles"),
        (0, 0, (-10, 15), 3, (-1, 3), "the model's earlier margin and synthetic crackles"),
        (0, 0, (0, 0), 15, (0, 0), "the model's earlier margin and synthetic crackles"),
    ],
)
def test_with_less_fire_it_is_no_stricter(monkeypatch, held, train, earlier, lead, expected, words):
    """`held` and `train` are the seconds of fire."""
    monkeypatch.setattr(calibration, "lead", lambda scores, _: np.full(len(scores), lead))
    model = small_listener(calibration=Calibration(*earlier))
    trained = model.trained
    other = next(name for name in trained.classes if name != trained.alarm)

    def part(seconds):
        labels = {other: 1} | ({trained.alarm: seconds} if seconds else {})
        sounds = {name: changing_sound(n) / np.float32(1 << 15) for name, n in labels.items()}
        return Part([Recording(name, sound, name) for name, sound in sounds.items()], "")

    samples = labelled_samples(FRONTEND, part(held), trained.classes, trained.trained_on)
    assert calibrate(trained, model.integer, samples, part(train)) == (
        Calibration(*expected),
        words,
    )
