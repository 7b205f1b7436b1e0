"""Reading Vivado's text reports and its log. A report of an unknown form is a ValueError."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pyrospike.boards.resources import Resources

# The placer's and the router's errors for a design that is too large for its part.
_NO_ROOM = re.compile(r"^ERROR: (\[(?:DRC UTLZ-1|Place 30-(?:4|487|640)|Route 35-[23])\].*)", re.M)
_SETUP_PATH = re.compile(
    r"^Slack \(\w+\) : +(?P<slack>\S+)ns +\(required time - arrival time\)\n"
    r" +Source: +(?P<source>\S+)\n.*\n"
    r" +Destination: +(?P<destination>\S+)\n.*period=(?P<period>[\d.]+)ns.*\n"
    r"(?:.+\n)*? +Logic Levels: +(?P<levels>\d+)",
    re.M,
)


class Utilization(NamedTuple):
    used: Resources
    slices: int | None  # CLBs on UltraScale+; known once the design is placed
    overfull: list[str]  # in words, each kind of site of which the part has too few


class CriticalPath(NamedTuple):
    words: str
    period_ns: float  # as timed, which is what the PLL makes of the request


class Power(NamedTuple):
    """In watts."""

    static: float
    fabric: float  # dynamic
    processor: float  # dynamic; 0 without one
    confidence: str
    simulated_percent: float = 0  # of the nets, whose activity a SAIF file gave


def read_utilization(report: str) -> Utilization:
    """From `report_utilization`, after synthesis or later."""
    used: dict[str, float] = {}
    overfull = []
    # Releases differ in their columns, but "Used" is first, and "Available, Util%" are last.
    for title, *cells in _rows(report):
        name, count = title.rstrip("*"), _number(cells[0])
        if count is None or name in used:  # later tables break the same totals down
            continue
        used[name] = count
        if (_number(cells[-1]) or 0) > 100 and (available := _number(cells[-2])):
            overfull.append(f"{count:,.10g} {name} of {available:,.10g}")
    resources = Resources(
        lut=_first(used, "Slice LUTs", "CLB LUTs"),
        ff=_first(used, "Slice Registers", "CLB Registers"),
        bram36=_first(used, "Block RAM Tile"),
        dsp=_first(used, "DSPs"),
        carry4=used.get("CARRY4", 0) + used.get("CARRY8", 0),
    )
    slices = used.get("Slice", used.get("CLB"))
    return Utilization(resources, None if slices is None else int(slices), overfull)


def read_hierarchy(report: str) -> dict[str, Resources]:
    """From `report_utilization -hierarchical`: what each module takes, with those inside it."""
    modules, rows = {}, _rows(report)
    headings = next(rows, [])[2:]
    for instance, module, *cells in rows:
        if instance.startswith("("):  # a module's own share, without those inside it
            continue
        counts = dict(zip(headings, map(float, cells), strict=True))
        name = instance if module == "(top)" else module
        modules[name] = Resources(
            lut=_first(counts, "Total LUTs"),
            ff=_first(counts, "FFs"),
            bram36=_first(counts, "RAMB36") + _first(counts, "RAMB18") / 2,
            dsp=_first(counts, "DSP Blocks", "DSP48 Blocks"),
        )
    return modules


def read_critical_path(report: str) -> CriticalPath:
    """From `report_timing_summary`, which lists the paths clock by clock."""
    worst = min(_SETUP_PATH.finditer(report), key=lambda path: float(path["slack"]), default=None)
    if worst is None:
        raise ValueError("no timed path")
    words = f"{worst['source']} to {worst['destination']}, with {worst['levels']} levels of logic"
    return CriticalPath(words, float(worst["period"]))


def read_power(report: str) -> Power:
    """From `report_power`."""
    cells: dict[str, str] = {}
    for name, value, *_ in _rows(report):
        cells.setdefault(name, value)
    watts = {name: number for name, cell in cells.items() if (number := _number(cell)) is not None}
    processor = watts.get("PS7", watts.get("PS8", 0))
    fabric = round(_first(watts, "Dynamic (W)") - processor, 3)
    confidence = cells.get("Confidence Level", "unknown").lower()
    simulated = _number(cells.get("Design Nets Matched", "")) or 0
    return Power(_first(watts, "Device Static (W)"), fabric, processor, confidence, simulated)


def lack_of_room(log: str) -> str | None:
    """Vivado's own words, if it gave up because the part is too full."""
    found = _NO_ROOM.search(log)
    return found[1].partition("Please")[0].strip() if found else None


def _rows(report: str) -> Iterator[list[str]]:
    for line in map(str.strip, report.splitlines()):
        if line.count("|") > 2 and line.startswith("|"):
            yield [cell.strip() for cell in line.split("|")[1:-1]]


def _number(cell: str) -> float | None:
    """Also of "<0.001", and of a figure with a remark after it."""
    found = re.match(r"<?(\d+(?:\.\d+)?)", cell)
    return float(found[1]) if found else None


def _first(figures: dict[str, float], *names: str) -> float:
    for name in names:
        if name in figures:
            return figures[name]
    raise ValueError(f"no figure for {names[0]!r}")
