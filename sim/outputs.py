"""The files that `verify` leaves in a design's folder."""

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
