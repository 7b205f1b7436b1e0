"""Running trials, and keeping each outcome so that an interrupted study resumes."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from tqdm import tqdm

from pyrospike import boards, hw, model, quantize
from pyrospike.model.audio.dataset import files_under
from pyrospike.model.errors import InputError
from pyrospike.model.files import write_whole
from pyrospike.studies import Outcome, Trial
from pyrospike.workers import spread


def run_trials(
    trials: Sequence[Trial], data: Path, runs: Path, jobs: int | None, scheduler: str | None
) -> dict[Trial, Outcome]:
    """Studies that share the folder `runs` share the trials that they have in common."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Give the study's data with --data.")
    code = (Path(package.__path__[0]) for package in (boards, hw, model, quantize))
    content = _digest([data, Path(__file__).parent.parent, *code])
    files = {
        trial: runs
        / f"{hashlib.sha256(content + msgspec.json.encode(trial)).hexdigest()[:24]}.json"
        for trial in trials
    }
    missing = [(trial, data.resolve()) for trial, path in files.items() if _load(path) is None]
    finished, done = spread(_run, missing, jobs, scheduler), len(files) - len(missing)
    for trial, outcome in tqdm(finished, total=len(files), initial=done, unit="run", disable=None):
        write_whole(files[trial], msgspec.json.encode(outcome))
    return {trial: kept for trial, path in files.items() if (kept := _load(path))}


def _digest(roots: Iterable[Path]) -> bytes:
    """Of files, and of every file in folders."""
    digest = hashlib.sha256()
    for root in roots:
        for path in filter(Path.is_file, files_under(root)):
            if path.parent.name != "__pycache__":
                digest.update(bytes(path.relative_to(root)) + path.read_bytes())
    return digest.digest()


def _run(trial: Trial, data: Path) -> tuple[Trial, Outcome]:
    return trial, trial.run(data)


def _load(path: Path) -> Outcome | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Outcome)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
