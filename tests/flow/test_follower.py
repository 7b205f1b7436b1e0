"""Windows that share their rows give what each gives alone."""

import numpy as np
import pytest
from detectors import FRONTEND, small_listener
from msgspec import structs

from pyrospike.commands.models import open_model
from pyrospike.detection.follower import Follower, usual_hop
from pyrospike.detection.window import Window
from pyrospike.graph import integer


@pytest.mark.parametrize(("frames", "streams"), [(1, True), (3, True), (4, True), (25, False)])
def test_any_hop_gives_the_results_of_whole_windows(frames, streams, monkeypatch):
    """Some windows are left out, as by a fault, and the last is early."""
    model, rng, rows = small_listener(), np.random.default_rng(0), FRONTEND.frames
    form = model.integer.input
    stream = form.offset + form.step * rng.integers(0, 256, (rows + 40 * frames, FRONTEND.bands))
    ends = rows + np.r_[np.delete(np.arange(40), [7, 20, 21, 22]) * frames, 39 * frames + 1]
    windows = [Window(0, features=stream[end - rows : end], frames=end) for end in ends]
    codes = form.encode(np.array([window.features for window in windows]))
    expected = integer.run(model.integer, codes[..., np.newaxis], margin=1)
    assert len(np.unique(expected.scores, axis=0)) > 1

    taken, run = [], integer.run
    monkeypatch.setattr(integer, "run", lambda *given: taken.append(given[1].size) or run(*given))
    follower = Follower(model.trained, model.integer, frames * 0.02)
    parts = [follower.run(windows[part], 1) for part in (slice(1), slice(1, 12), slice(12, None))]
    np.testing.assert_equal(vars(expected.joined(parts)), vars(expected))
    assert (sum(taken) < 0.6 * codes.size) == streams


def test_the_usual_hop_is_a_multiple_of_the_models_own():
    csnn, small = open_model("csnn"), small_listener()
    assert usual_hop(csnn.trained, csnn.integer) == 3 * 8 * 0.02
    slower = structs.replace(FRONTEND, hop=500, clip_samples=16 * 500)
    assert usual_hop(structs.replace(small.trained, frontend=slower), small.integer) == 0.5
