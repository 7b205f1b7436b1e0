"""The files that `verify` leaves in a design's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

REPORT = "report"
PAGE, FINDINGS = "report.html", "report.json"
JUNIT, LOG, WAVEFORM = "junit.xml", "cocotb.log", "waveform.vcd"


def report_files(folder: Path) -> list[Path]:
    paths = (folder / name for name in (PAGE, FINDINGS, JUNIT, LOG, WAVEFORM))
    return [path for path in paths if path.exists()]


def remove_report(folder: Path) -> None:
    """An old verdict must not outlive the Verilog that it was about."""
    for path in report_files(folder):
        path.unlink(missing_ok=True)


@contextmanager
def replacing_report(folder: Path) -> Iterator[None]:
    """Sets the earlier report aside, and puts it back if the run ends without a verdict."""
    aside = {path: path.with_name(f".earlier-{path.name}") for path in report_files(folder)}
    for path, hidden in aside.items():
        path.replace(hidden)
    try:
        yield
    except BaseException:
        remove_report(folder)
        for path, hidden in aside.items():
            hidden.replace(path)
        raise
    for hidden in aside.values():
        hidden.unlink()
