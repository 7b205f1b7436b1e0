"""Adapting a CSNN to a site from recordings without fire.

Only the model knows what fire sounds like. So it is asked about synthetic crackle, and about the
site's sounds changed beyond recognition, and it must go on giving those answers.
"""

import logging

import numpy as np
import torch
from msgspec import structs
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from pyrospike.common.arrays import Floats
from pyrospike.common.errors import InputError
from pyrospike.data.audio.clips import label_of
from pyrospike.data.audio.dataset import Part
from pyrospike.data.audio.recording import clip_fingerprints
from pyrospike.data.audio.spec import DEAD
from pyrospike.model.csnn.augment import ClipSampler, Variety
from pyrospike.model.csnn.fast import fast_spikes
from pyrospike.model.csnn.layers import live_part
from pyrospike.model.csnn.network import Csnn, as_batch, best_device, network_of
from pyrospike.model.csnn.sources import Source, load_source, synthetic_sounds
from pyrospike.model.csnn.veto import SiteSounds, add_vetoes
from pyrospike.model.trained import FloatModel

log = logging.getLogger(__name__)

PROTOCOL = "site"  # in the recipe of an adapted model
CLIPS = 3072
_PLAIN_SHARE = 1 / 3
_GAIN_DB = 4.0  # by which a plain clip may be louder or softer than it was recorded
_CHECKED = 128  # clips of each kind
_LEAST_RECALL = 0.5  # of synthetic fire; with less, that says too little of the model's ear


def lacks_fire(model: FloatModel, part: Part) -> bool:
    alarm = model.classes.index(model.alarm)
    return all(label_of(each, model.classes, model.merged) != alarm for each in part.recordings)


def site_clips(
    model: FloatModel, part: Part, rng: Generator, count: int
) -> tuple[Floats, Floats, Floats]:
    """Decibels of the site as it is, of synthetic fire, and of other sound, `count` in all."""
    frontend = model.mel
    site = [load_source(frontend, recording, 0) for recording in part.recordings]
    if all(source.is_silent(frontend) for source in site):
        raise InputError(f"{part.source}: {DEAD}.")
    crackles = [Source([sound], 1) for sound in synthetic_sounds(frontend)[0]]
    sampler = ClipSampler(frontend, site + crackles, 1, Variety(synthetic=0.3), best_device())
    lengths = np.array([len(source.speeds[0]) for source in site])
    powers = []
    for at in rng.choice(len(site), int(count * _PLAIN_SHARE), p=lengths / lengths.sum()):
        start = rng.integers(max(lengths[at] - frontend.frames, 0) + 1)
        powers.append(site[at].speeds[0][(start + np.arange(frontend.frames)) % lengths[at]])
    gains = rng.uniform(-_GAIN_DB, _GAIN_DB, (len(powers), 1, 1))
    plain = np.maximum(10 * np.log10(np.array(powers) + 1e-30) + gains, frontend.floor_db)
    varied, labels = sampler.draw(rng, count - len(plain))
    return plain.astype(np.float32)[..., np.newaxis], varied[labels == 1], varied[labels == 0]


def adapt(start: FloatModel, part: Part, seed: int, name: str) -> FloatModel:
    """`start`, which is called `name`, with the same ear for fire and less for `part`'s sounds."""
    network, alarm = network_of(start), start.classes.index(start.alarm)
    cure = f"Add recordings of {start.alarm!r} to {part.source}."
    if network.spec.hidden < 2:
        raise InputError(f"{name}: has no hidden layer in which to learn a site alone. {cure}")
    rng = np.random.default_rng(seed)
    plain, fire, other = site_clips(start, part, rng, CLIPS)

    def alarms(x: Floats) -> float:
        rates = network.rates(x[:_CHECKED])
        return float(np.mean(rates[:, alarm] == rates.max(1)))

    before = alarms(plain), alarms(fire)
    if before[1] < _LEAST_RECALL:
        raise InputError(
            f"{name}: takes only {before[1]:.0%} of synthetic crackle for {start.alarm!r}, too "
            f"little to keep its ear without examples. {cure}"
        )
    add_vetoes(
        network, SiteSounds(*(_features(network, x) for x in (plain, fire, other))), alarm, rng
    )
    log.info(
        "the site's clips taken for fire: %.0f%%, then %.0f%%", 100 * before[0], 100 * alarms(plain)
    )
    log.info("synthetic fires found: %.0f%%, then %.0f%%", 100 * before[1], 100 * alarms(fire))
    prints = [clip_fingerprints(start.mel, recording) for recording in part.recordings]
    return structs.replace(
        start,
        weights=network.weights(),
        trained_on=np.union1d(start.trained_on, np.concatenate(prints)),
        recipe=start.recipe | {"protocol": PROTOCOL, "init": name, "kept_epoch": 0},
    )


@torch.no_grad()
def _features(network: Csnn, decibels: Floats) -> Tensor:
    """[clip, step, feature]: the last convolution's spikes, averaged over the clip."""
    layers, found = network.layers(), []
    for clip in tqdm(decibels, "listening", unit="clip", disable=None):
        x = live_part(layers, network.norm(as_batch(clip[np.newaxis], network.device)))[None]
        for layer in layers[:-2]:
            x = fast_spikes(layer, x)
        found.append(x.float().mean(3).flatten(1).cpu())
    return torch.stack(found)
