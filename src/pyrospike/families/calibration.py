"""Setting the margin of a CSNN's alarm by the leads that its integers give to fire.

A little held-out sound without fire says little of all that a site will bring, so the threshold is
as strict as the fires allow, wherever that sound lies.
"""

import numpy as np

from pyrospike.common.arrays import Ints
from pyrospike.data.audio.clips import label_of, labelled_samples
from pyrospike.data.audio.dataset import Part
from pyrospike.data.samples import Samples, evenly_spaced
from pyrospike.frontends.mel import synthesize
from pyrospike.graph import integer
from pyrospike.graph.network import Network
from pyrospike.model.metrics import lead
from pyrospike.model.trained import Calibration, FloatModel

# In cross-validation, the least at which no more than 2% of the scenes without fire raise an alarm.
_SHARE_OF_MEDIAN = 0.55
_WEAKEST_SHARE = 0.2  # of the fire's clips, which may stay below the threshold
_FEWEST_CLIPS, _MOST_CLIPS = 8, 128
_SYNTHETIC_CLIPS = 16


def calibrate(
    model: FloatModel, network: Network, held: Samples, train: Part
) -> tuple[Calibration, str]:
    """With, in words, what it rests on. It is never stricter than any of that allows."""
    held_leads = _fire_leads(network, held)
    found: dict[str, Calibration] = {}
    if len(held_leads):
        found[f"{len(held_leads)} held-out clips of fire"] = calibration_for(held_leads)
    if len(held_leads) < _FEWEST_CLIPS:
        trained_leads = _fire_leads(network, _training_fires(model, train))
        if len(trained_leads):
            found[f"{len(trained_leads)} training clips of fire"] = calibration_for(trained_leads)
    if not found:
        # Training or quantizing may have lowered the scores since the model last heard a fire.
        crackles = synthesize(model, 2 * _SYNTHETIC_CLIPS).x[::2]
        scores = integer.run(network, network.input.encode(crackles)).scores
        found["the model's earlier margin"] = model.calibration
        found["synthetic crackles"] = calibration_for(lead(scores, network.alarm))
    margin = max(each.margin for each in found.values())
    sure = min(each.sure for each in found.values())
    return Calibration(margin, sure), " and ".join(found)


def calibration_for(leads: Ints) -> Calibration:
    """Of clips of fire. A window that does not lead never says fire, however weak they are."""
    weak, median = np.quantile(leads, [_WEAKEST_SHARE, 0.5], method="lower").clip(0).tolist()
    return Calibration(margin=-min(weak, int(_SHARE_OF_MEDIAN * median)), sure=median)


def _fire_leads(network: Network, clips: Samples) -> Ints:
    assert clips.y is not None
    fires = [
        at for at in np.flatnonzero(clips.y == network.alarm).tolist() if at not in clips.faults
    ]
    if not fires:
        return np.zeros(0, np.int64)
    codes = network.input.encode(clips.at(fires).spread(_MOST_CLIPS).x)
    return lead(integer.run(network, codes).scores, network.alarm)


def _training_fires(model: FloatModel, train: Part) -> Samples:
    alarm = model.classes.index(model.alarm)
    fires = [
        each for each in train.recordings if label_of(each, model.classes, model.merged) == alarm
    ]
    part = Part([fires[at] for at in evenly_spaced(len(fires), _MOST_CLIPS)], train.source)
    return labelled_samples(model.mel, part, model.classes, model.trained_on, model.merged)
