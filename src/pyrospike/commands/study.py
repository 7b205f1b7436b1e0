"""`pyrospike study`."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from pyrospike.commands.learn import checked_options
from pyrospike.commands.models import PathArgument
from pyrospike.common.drafts import draft_folder
from pyrospike.common.errors import InputError
from pyrospike.common.files import write_folder
from pyrospike.data.npz import DataArgument, as_file, data_path
from pyrospike.families.options import TRAIN_OPTIONS
from pyrospike.results import StudyResult
from pyrospike.studies import csnn, mlccnn, results, sensor_runs
from pyrospike.studies.runner import run_trials


def study(
    name: str,
    *,
    data: DataArgument,
    output: PathArgument = "out/studies",
    jobs: int | None = None,
    epochs: int | None = None,
    scheduler: str | None = None,
    label: str | None = None,
    alarm: str | Sequence[str] | None = None,
) -> dict[str, StudyResult]:
    """Run a study or, given a network's name, all of its studies. Finished runs are kept.

    With the address of a Dask `scheduler`, its workers do the runs; they need `data` at its path.
    `label` and `alarm` are for tables, as in `train`.
    """
    if any(count is not None and count < 1 for count in (jobs, epochs)):
        raise InputError("--jobs and --epochs must be at least 1.")
    table = checked_options(TRAIN_OPTIONS, "mlccnn", {"label": label, "alarm": alarm})
    known = csnn.studies(epochs) | mlccnn.studies(epochs, table)
    known |= sensor_runs.studies(epochs, table)
    chosen = {key: each for key, each in known.items() if name in (key, *key.split("-", 1))}
    if not chosen:
        names = ", ".join(["csnn", "mlccnn", *known])
        raise InputError(f"there is no study {name!r}. Choose from: {names}.")
    trials = [trial for each in chosen.values() for row in each.rows for trial in row.trials]
    with draft_folder() as scratch:
        saved = as_file(data_path(data), scratch)
        outcomes = run_trials(trials, saved, Path(output, "runs"), jobs, scheduler)
    summary: dict[str, StudyResult] = {}
    for key, each in chosen.items():
        found: StudyResult = {
            "method": each.method,
            "paper": each.finding or None,
            "percent": results.table(each, outcomes),
            "by_run": results.by_run(each, outcomes),
        }
        runs = {row.name: [outcomes[trial] for trial in row.trials] for row in each.rows}
        folder = Path(output, key)
        record = msgspec.json.encode({**found, "runs": runs})
        write_folder(folder, {"study.html": results.page(each, outcomes), "study.json": record})
        summary[key] = {**found, "page": str(folder / "study.html")}
    return summary
