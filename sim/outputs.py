"""The verdicts that lie in a design's folder. None may outlive the design that it is about.

Each holds the digest of that design, and takes its place only once it is complete.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyrospike.common.drafts import clear_drafts, draft_folder
from pyrospike.common.errors import InputError
from pyrospike.common.files import LISTING, write_whole
from pyrospike.hw.record import MANIFEST, MODEL
from pyrospike.sim.provenance import examine

REPORT = "report"
PAGE, FINDINGS = "report.html", "report.json"
JUNIT, LOG, WAVEFORM = "junit.xml", "cocotb.log", "waveform.vcd"
ACTIVITY = "activity.saif"
_VERDICTS = (JUNIT, FINDINGS, PAGE)
_REGRESSION_CASE = b'test_design" name="test_check['  # as pytest's JUnit file names it


def report_files(folder: Path) -> list[Path]:
    """What `verify` left in a design's folder."""
    paths = (folder / REPORT / name for name in (*_VERDICTS, LOG, WAVEFORM, ACTIVITY))
    return [path for path in paths if path.exists()]


def regression_files(folder: Path) -> list[Path]:
    """What pytest left of the design's `test_design.py`."""
    paths = (path for path in folder.glob("*.xml") if path.is_file())
    return [path for path in paths if _REGRESSION_CASE in path.read_bytes()]


def withdraw_stale_verdicts(folder: Path) -> None:
    """Those of every core, as a design's digest covers the cores that were built beside it."""
    inner = (path.parent for path in folder.glob(f"*/{MANIFEST}"))
    for each in (folder, *inner, folder.resolve().parent):
        # A design that lost one of these files is still ours; any other folder is left alone.
        if sum((each / name).exists() for name in (MANIFEST, MODEL, LISTING)) >= 2:
            _withdraw(each)


def _withdraw(folder: Path) -> None:
    try:
        digest = examine(folder).digest.encode()
    except (InputError, OSError):
        digest = None

    def is_stale(path: Path) -> bool:
        return digest is None or digest not in path.read_bytes()

    stale = [path for path in regression_files(folder) if is_stale(path)]
    report = report_files(folder)
    verdicts = [path for path in report if path.name in _VERDICTS]
    if not verdicts or any(map(is_stale, verdicts)):
        stale += report
    for path in stale:
        path.unlink(missing_ok=True)
    clear_drafts(folder)
    clear_drafts(folder / REPORT)


@contextmanager
def drafting_report(folder: Path) -> Iterator[Path]:
    """An empty folder, whose files replace the design's report if the block ends well.

    It lies elsewhere, so that a search of the design for JUnit files finds no unfinished one.
    """
    report = folder / REPORT
    report.mkdir(exist_ok=True)
    with draft_folder() as drafts:
        yield drafts
        for path in report_files(folder):
            if path.name != ACTIVITY:  # which holds for as long as the design does
                path.unlink(missing_ok=True)
        for name in (*_VERDICTS, LOG, ACTIVITY):
            if (drafts / name).exists():
                write_whole(report / name, (drafts / name).read_bytes())
        if (drafts / WAVEFORM).exists():
            shutil.move(drafts / WAVEFORM, report / WAVEFORM)
