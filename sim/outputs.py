"""The files that `verify` leaves in a design's folder."""

from pathlib import Path

REPORT = "report"
PAGE, FINDINGS = "report.html", "report.json"
JUNIT, LOG, WAVEFORM = "junit.xml", "cocotb.log", "waveform.vcd"


def remove_report(folder: Path) -> None:
    """An old verdict must not outlive the Verilog that it was about."""
    for name in (PAGE, FINDINGS, JUNIT, LOG, WAVEFORM):
        (folder / name).unlink(missing_ok=True)
