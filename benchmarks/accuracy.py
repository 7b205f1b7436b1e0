"""The CSNN on recordings that it has not heard.

    python benchmarks/accuracy.py folds AUDIO [--folds N] [--epochs N] [--jobs N] [--baseline]
    python benchmarks/accuracy.py split AUDIO [--split val]

`folds` cross-validates the default recipe and the alarm by author and source, also on the long
recordings of val/ beside AUDIO. `split` scores the bundled model, also on the everyday sounds
beside AUDIO. AUDIO holds train/, val/ and test/, credits.csv (name, label, kind, source_id, author)
and, for each split of clips, a CSV file that names every clip's recording.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import soundfile
from alarms import IN_TIME, draws, share
from msgspec import structs
from scipy import signal, stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from tabulate import tabulate

from pyrospike.bundled import model_path
from pyrospike.commands.alarms import hear
from pyrospike.common.arrays import Floats
from pyrospike.data.audio.dataset import Part
from pyrospike.data.audio.mel import log_mel
from pyrospike.data.audio.mixtures import Mixer
from pyrospike.data.audio.recording import Recording, first_clip
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.detection.alarm import rule_of
from pyrospike.detection.rules import HOP_SECONDS
from pyrospike.families import csnn
from pyrospike.graph import integer
from pyrospike.graph.decision import Results
from pyrospike.graph.network import Network
from pyrospike.model.csnn.material import Task, augmented_material
from pyrospike.model.csnn.options import CsnnTrainOptions
from pyrospike.model.csnn.training import learn, untrained
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import load_model
from pyrospike.quantize.spiking.options import CsnnQuantizeOptions
from pyrospike.workers import spread

TASK = Task(MelFrontEnd(), ("nofire", "fire"), "fire")
HELD_OUT_CLIPS, BASELINE_CLIPS = 400, 2000  # of each class
SCENE_SECONDS, FIRE_DRAWS = (15, 60), 4
MARGINS = range(-12, 1, 2)
TARGET, MOST_LOST, TARGET_WITHOUT_BASS = 0.94, 0.005, 0.88
BASS_CUT = signal.butter(4, 300, "highpass", fs=TASK.frontend.rate, output="sos")
ENGINES = ["float", "integer"]


def recordings(audio: Path, count: int) -> pd.DataFrame:
    """The files of train/, and one unmixed clip for each recording of val/, with their folds."""
    clips = pd.read_csv(audio / "val.csv")
    unmixed = clips[clips.mixed_with.isna()].drop_duplicates("recording")
    files = {path.stem: path for path in sorted(audio.glob("train/*/*"))}
    files |= {clip.recording: audio / "val" / clip.file for clip in unmixed.itertuples()}
    files |= {path.stem: path for path in sorted(audio.parent.glob("audio-long/val/*/*"))}
    table = pd.read_csv(audio / "credits.csv", index_col="name").loc[list(files)]
    table = table.assign(file=list(files.values()), fold=0)
    # A park service is one author of many unrelated sounds, so only fires go by author.
    authors = table.groupby("source_id").author.transform("first")  # some sources have two
    groups = authors.where(table.label == "fire", table.source_id)
    folds = StratifiedGroupKFold(count, shuffle=True, random_state=1)
    for fold, (_, held) in enumerate(folds.split(table, table.label, groups)):
        table.loc[table.index[held], "fold"] = fold
    return table


def part_of(table: pd.DataFrame) -> Part:
    return Part([Recording(row.Index, row.file, row.label) for row in table.itertuples()], "a fold")


def credited(audio: Path, clips: pd.DataFrame) -> pd.DataFrame:
    credits = pd.read_csv(audio / "credits.csv", index_col="name")
    return clips.join(credits[["kind", "source_id"]], on="recording")


def mixed_clips(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Clips made as those of val/ are: half of them mixed, all at a random level."""
    mixer = Mixer(TASK.frontend, part_of(table), TASK.classes, TASK.alarm, list(table.source_id))
    rng, rows = np.random.default_rng(0), []
    for label in TASK.classes:
        rows += [(label, *clip) for clip in mixer.clips(rng, label, count, mixed=0.5)]
    return pd.DataFrame(rows, columns=["label", "recording", "sound"])


def statistics(sound: Floats) -> Floats:
    """What the baseline judges by."""
    x, peak = log_mel(TASK.frontend, sound), np.abs(sound).max() / sound.std()
    return np.concatenate([[peak, stats.kurtosis(sound)], x.mean(0), x.std(0)])


def run(model: FloatModel, network: Network, sounds: list[Floats]) -> dict[str, Results]:
    x = np.array([log_mel(TASK.frontend, sound) for sound in sounds])[..., np.newaxis]
    codes = network.input.encode(x)
    return {"float": csnn.run_float(model, x), "integer": integer.run(network, codes)}


def judged(model: FloatModel, network: Network, clips: pd.DataFrame) -> pd.DataFrame:
    """For each clip, which engines were right, and by how many spikes fire led."""
    found, fire = clips.drop(columns="sound"), clips.label == TASK.alarm
    alarm = model.classes.index(model.alarm)
    for name, results in run(model, network, list(clips.sound)).items():
        found[name] = (results.labels == alarm) == fire
        found[f"{name} lead"] = results.scores[:, alarm] - results.scores[:, 1 - alarm]
    if fire.any():
        thin = [signal.sosfilt(BASS_CUT, sound) for sound in clips.sound[fire]]
        for name, results in run(model, network, thin).items():
            found.loc[fire, f"{name} without bass"] = (results.labels == alarm).astype(float)
    return found


def with_interval(clips: pd.DataFrame, right: str) -> str:
    """The classes weigh the same. The 95% interval draws sources again within each class."""
    rng, means = np.random.default_rng(0), []
    for _, own in clips.groupby("label"):
        hits, total = own.groupby("source_id")[right].agg(["sum", "size"]).to_numpy().T
        picks = rng.integers(len(total), size=(10_000, len(total)))
        means.append(hits[picks].sum(1) / total[picks].sum(1))
    low, high = 100 * np.quantile(np.mean(means, axis=0), [0.025, 0.975])
    return f"{100 * clips.groupby('label')[right].mean().mean():.1f} ({low:.1f} to {high:.1f})"


def report(title: str, clips: pd.DataFrame) -> None:
    fire, rows = clips.label == TASK.alarm, []
    for name in ENGINES:
        row = {title: name, "right, %": with_interval(clips, name)}
        if fire.any():
            row["of other sound"] = with_interval(clips[~fire], name)
            row["of fire"] = with_interval(clips[fire], name)
            row["of fire without bass"] = with_interval(clips[fire], f"{name} without bass")
            row["AUC"] = f"{roc_auc_score(fire, clips[f'{name} lead']):.3f}"
        rows.append(row)
    print(tabulate(rows, "keys", "github"))
    print(f"The engines agree on {(clips.float == clips.integer).mean():.1%} of {len(clips)}.")
    worst = clips.groupby(clips.recording.where(fire, clips.kind)).integer.agg(["mean", "size"])
    print(tabulate(worst.nsmallest(10, "mean"), ["worst", "right", "clips"], floatfmt=".2f"), "\n")


def streams(table: pd.DataFrame) -> Iterator[tuple[str, str, Floats]]:
    """Kinds, names and sounds: the long scenes, and cuts of each fire. A short fire repeats."""
    rng, rate = np.random.default_rng(0), TASK.frontend.rate
    shortest, longest = (seconds * rate for seconds in SCENE_SECONDS)
    sounds = {each.name: each.whole(rate) for each in part_of(table).recordings}
    others = {name: sounds[name] for name in table.index[table.label != TASK.alarm]}
    scenes = {name: sound[:longest] for name, sound in others.items() if len(sound) >= shortest}
    yield from (("no fire", name, sound) for name, sound in scenes.items())
    for _, own in table[table.label == TASK.alarm].groupby("source_id"):
        name = max(own.index, key=lambda name: len(sounds[name]))
        fire = np.resize(sounds[name], max(len(sounds[name]), IN_TIME * rate))
        for kind, sound in draws(fire, list(scenes.values()), rate, FIRE_DRAWS, rng):
            if kind != "breaking out":
                yield kind, name, sound
            if kind == "alone":
                yield "without bass", name, signal.sosfilt(BASS_CUT, sound)


def listened(model: FloatModel, network: Network, table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    with TemporaryDirectory() as scratch:
        for kind, name, sound in streams(table):
            soundfile.write(path := Path(scratch, "sound.wav"), sound, model.mel.rate, "FLOAT")
            rows.append((kind, name, hear(model, network, str(path), HOP_SECONDS)))
    return pd.DataFrame(rows, columns=["kind", "recording", "heard"])


def report_alarms(heard: pd.DataFrame) -> None:
    """With the bundled model's sure lead."""
    bundled, rows = load_model(model_path("csnn")).trained, []
    for margin in sorted({*MARGINS, bundled.calibration.margin}):
        calibration = structs.replace(bundled.calibration, margin=margin)
        rule = rule_of(structs.replace(bundled, calibration=calibration))
        alarmed = [bool(each.alarms(rule)) for each in heard.heard]
        kinds = heard.assign(alarmed=alarmed).groupby("kind").alarmed
        rows.append({"margin": margin} | {kind: share(sum(own), len(own)) for kind, own in kinds})
    print("Scenes with an alarm, and fires with one in time:", tabulate(rows, "keys"), sep="\n")


def run_fold(
    table: pd.DataFrame, fold: int, options: CsnnTrainOptions, baseline: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    kept, held = table[table.fold != fold], table[table.fold == fold]
    material = augmented_material(TASK, part_of(kept), Part([], ""), options.synthetic)
    model, _ = learn(untrained(material, options), material, options)
    network = csnn.quantize_on(model, part_of(kept), CsnnQuantizeOptions())
    clips = mixed_clips(held, HELD_OUT_CLIPS)
    found = judged(model, network, clips)
    if baseline:
        examples = mixed_clips(kept, BASELINE_CLIPS)
        boosted = HistGradientBoostingClassifier(random_state=0)
        boosted.fit(np.stack(examples.sound.map(statistics)), examples.label)
        found["baseline"] = boosted.predict(np.stack(clips.sound.map(statistics))) == clips.label
    return found, listened(model, network, held)


def cross_validate(given: argparse.Namespace) -> bool:
    table, options = recordings(given.audio, given.folds), CsnnTrainOptions(epochs=given.epochs)
    tasks = [(table, fold, options, given.baseline) for fold in range(given.folds)]
    clips, heard = zip(*spread(run_fold, tasks, given.jobs), strict=True)
    clips = credited(given.audio, pd.concat(clips, ignore_index=True))
    report(f"{given.folds} folds", clips)
    report_alarms(pd.concat(heard, ignore_index=True))
    if given.baseline:
        print("Gradient boosting is right on", with_interval(clips, "baseline"))
    accurate = clips.integer.mean() >= max(TARGET, clips.float.mean() - MOST_LOST)
    return bool(accurate and clips["integer without bass"].mean() >= TARGET_WITHOUT_BASS)


def report_split(audio: Path, split: str) -> None:
    model = load_model(model_path("csnn"))
    listed = pd.read_csv(audio / f"{split}.csv")
    sets = {split: listed.assign(file=[audio / split / file for file in listed.file])}
    if files := sorted(audio.parent.glob("audio-everyday/nofire/*")):
        names = [file.stem for file in files]
        sets["everyday"] = pd.DataFrame({"file": files, "label": "nofire", "recording": names})
    for title, clips in sets.items():
        clips["sound"] = [first_clip(TASK.frontend, Recording("", file)) for file in clips.file]
        assert model.integer
        report(
            title,
            credited(audio, judged(model.trained, model.integer, clips.dropna(subset="sound"))),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("what", choices=["folds", "split"])
    parser.add_argument("audio", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--baseline", action="store_true")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    if arguments.what == "folds":
        sys.exit(not cross_validate(arguments))
    else:
        report_split(arguments.audio, arguments.split)
