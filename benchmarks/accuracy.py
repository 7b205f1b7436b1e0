"""The CSNN on recordings that it has not heard.

    python benchmarks/accuracy.py folds AUDIO [--folds N] [--epochs N] [--float-only]
    python benchmarks/accuracy.py split AUDIO [--split val]

`folds` cross-validates the recipe by author. `split` scores the bundled model, with intervals.
AUDIO holds train/, val/ and test/, credits.csv (name, label, kind, source_id, author) and, for
each split of clips, a CSV file that names every clip's recording.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedGroupKFold

from pyrospike.bundled import model_path
from pyrospike.kinds import csnn
from pyrospike.model.arrays import Floats, Ints
from pyrospike.model.audio.files import read_audio
from pyrospike.model.audio.mel import log_mel
from pyrospike.model.audio.spec import MelFrontEnd
from pyrospike.model.csnn.options import TrainOptions
from pyrospike.model.metrics import measure
from pyrospike.model.trained import FloatModel
from pyrospike.quantize import integer
from pyrospike.quantize.modelfile import load_model
from pyrospike.quantize.network import Network
from pyrospike.quantize.spiking.options import QuantizeOptions

FRONTEND = MelFrontEnd()
HELD_OUT_CLIPS, BASELINE_CLIPS = 400, 2000


def mixed_clips(files: list[Path], count: int, rng: Generator) -> Iterator[tuple[Floats, int]]:
    """Clips made as those of val/ are: half of them mixed, all at a random level."""
    sounds = [
        [read_audio(file, FRONTEND.rate) for file in files if file.parent.name == name]
        for name in ("nofire", "fire")
    ]

    def crop(label: int) -> Floats:
        sound = sounds[label][rng.integers(len(sounds[label]))]
        start = rng.integers(max(1, len(sound) - FRONTEND.clip_samples))
        clip = np.resize(sound[start:], FRONTEND.clip_samples)
        return clip / clip.std() if clip.std() else crop(label)

    for at in range(count):
        clip = crop(at % 2)
        if at % 4 >= 2:
            clip += crop(0) * 10 ** (-rng.uniform(0, 15) / 20)
        yield clip / clip.std() * 10 ** (rng.uniform(-48, -28) / 20), at % 2


def simple_statistics(sound: Floats) -> Floats:
    bands = log_mel(FRONTEND, sound)
    peakiness = np.abs(sound).max() / sound.std(), stats.kurtosis(sound)
    return np.concatenate([peakiness, bands.mean(0), bands.std(0)])


def decisions(model: FloatModel, network: Network | None, x: Floats) -> dict[str, Ints]:
    found = {"float": csnn.run_float(model, x).labels}
    if network:
        found["integer"] = integer.run(network, network.input.encode(x)).labels
    return found


def run_fold(train: list[Path], held: list[Path], options: argparse.Namespace) -> dict[str, float]:
    rng = np.random.default_rng(0)
    sounds, labels = zip(*mixed_clips(held, HELD_OUT_CLIPS, rng), strict=True)
    with TemporaryDirectory() as scratch:
        data = Path(scratch)
        # With a validation folder of its own, training keeps all its recordings. Nothing is
        # chosen by that folder.
        for split, files in (("train", train), ("val", train[:1])):
            for file in files:
                (folder := data / split / file.parent.name).mkdir(parents=True, exist_ok=True)
                (folder / file.name).symlink_to(file.resolve())
        model, _ = csnn.train(data, data / "checkpoint", TrainOptions(epochs=options.epochs))
        network = None if options.float_only else csnn.quantize(model, data, QuantizeOptions())[0]
    found = decisions(model, network, np.stack([log_mel(FRONTEND, s) for s in sounds])[..., None])
    examples = [(simple_statistics(s), y) for s, y in mixed_clips(train, BASELINE_CLIPS, rng)]
    baseline = HistGradientBoostingClassifier(random_state=0).fit(*zip(*examples, strict=True))
    found["boosted baseline"] = baseline.predict([simple_statistics(sound) for sound in sounds])
    return {name: float((each == labels).mean()) for name, each in found.items()}


def cross_validate(audio: Path, options: argparse.Namespace) -> None:
    files = sorted(audio.glob("train/*/*"))
    credits = pd.read_csv(audio / "credits.csv", index_col="name").loc[[f.stem for f in files]]
    # A park service is one author of many unrelated sounds, so only fires go by author.
    groups = credits.author.where(credits.label == "fire", credits.source_id)
    folds = StratifiedGroupKFold(options.folds, shuffle=True, random_state=0)
    rows = []
    for train, held in folds.split(files, credits.label, groups):
        rows.append(run_fold([files[at] for at in train], [files[at] for at in held], options))
        print(f"fold {len(rows)}: {rows[-1]}", flush=True)
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(4).to_markdown())


def report_split(audio: Path, split: str) -> None:
    model = load_model(model_path("csnn"))
    assert model.integer
    samples = csnn.read_labelled(model.trained, audio, split)
    assert samples.y is not None
    clips = pd.read_csv(audio / f"{split}.csv").sort_values("file")  # the order of the samples
    found = decisions(model.trained, model.integer, samples.x)
    rng = np.random.default_rng(0)
    for name, labels in found.items():
        clips["right"] = labels == samples.y
        # Recordings are drawn again within each class, and the classes weigh the same.
        draws = []
        for _, own in clips.groupby("label"):
            right, total = own.groupby("recording").right.agg(["sum", "size"]).to_numpy().T
            picks = rng.integers(len(total), size=(10_000, len(total)))
            draws.append(right[picks].sum(1) / total[picks].sum(1))
        interval = np.quantile(np.mean(draws, axis=0), [0.025, 0.975]).round(3)
        print(name, measure(samples.y, labels, 1, 2), "95% interval over recordings", interval)
    print("agreement", (found["float"] == found["integer"]).mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["folds", "split"])
    parser.add_argument("audio", type=Path)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--float-only", action="store_true")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    if arguments.what == "folds":
        cross_validate(arguments.audio, arguments)
    else:
        report_split(arguments.audio, arguments.split)
