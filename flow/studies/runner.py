"""Running trials, and keeping each outcome so that an interrupted study resumes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import joblib
import msgspec
from tqdm import tqdm

from pyrospike.model.errors import InputError
from pyrospike.model.files import write_whole
from pyrospike.studies import Outcome, Trial


def run_trials(trials: Sequence[Trial], data: Path, runs: Path, jobs: int) -> dict[Trial, Outcome]:
    """Studies that share the folder `runs` share the trials that they have in common."""
    content = _digest(data)
    files = {
        trial: runs
        / f"{hashlib.sha256(content + msgspec.json.encode(trial)).hexdigest()[:24]}.json"
        for trial in trials
    }
    missing = [trial for trial, path in files.items() if _load(path) is None]
    pool = joblib.Parallel(max(1, min(jobs, len(missing))), return_as="generator_unordered")
    finished = pool(joblib.delayed(_run)(trial, data, files[trial]) for trial in missing)
    done = len(files) - len(missing)
    for _ in tqdm(finished, total=len(files), initial=done, unit="run", disable=None):
        pass
    return {trial: outcome for trial, path in files.items() if (outcome := _load(path))}


def _digest(data: Path) -> bytes:
    """Of a file, or of every file in a folder."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Give the study's data with --data.")
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, [data, *data.rglob("*")])):
        digest.update(bytes(path.relative_to(data)) + path.read_bytes())
    return digest.digest()


def _run(trial: Trial, data: Path, path: Path) -> None:
    write_whole(path, msgspec.json.encode(trial.run(data)))


def _load(path: Path) -> Outcome | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Outcome)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
