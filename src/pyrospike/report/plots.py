"""The report's plots, as PNG data for an `img` element."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from pyrospike.boards.resources import Resources
from pyrospike.common.arrays import Floats, Traces
from pyrospike.frontends import front_end_of
from pyrospike.model.metrics import Roc
from pyrospike.model.trained import FloatModel
from pyrospike.report.findings import is_spikes
from pyrospike.report.results import TraceRow

ACCENT, GREY, BLUE = "#c2410c", "#44403c", "#2563eb"
RASTER_NEURONS = 128
MOST_NAMED_CLASSES, MOST_DRAWN_OUTPUTS = 40, 3


def _figure(height: float, columns: int = 1, width: float = 9.6) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(1, columns, squeeze=False)[0]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _plain(names: Sequence[str]) -> list[str]:
    """Matplotlib would take text between dollar signs for a formula."""
    return [name.replace("$", r"\$") for name in names]


def features(x: Floats, model: FloatModel) -> str:
    figure, (axes,) = _figure(2.6)
    front_end_of(model).draw(model, x, axes)
    return _embedded(figure)


def rasters(integer: Traces, floating: Traces) -> str | None:
    """For each layer, the neurons at evenly spaced positions, against the steps."""
    names = [name for name in integer if name.endswith(".spikes")]
    if not names:
        return None
    figure, axes = _figure(3.4, len(names))
    colours = ListedColormap(["white", ACCENT, BLUE, GREY])
    for each, name in zip(axes, names, strict=True):
        both = (integer[name][0] + 2 * floating[name][0]).astype(np.uint8)
        positions = both.reshape(-1, *both.shape[2:])
        count = min(max(1, RASTER_NEURONS // both.shape[3]), len(positions))
        chosen = positions[((np.arange(count) + 0.37) * len(positions) / count).astype(int)]
        trains = chosen.transpose(0, 2, 1).reshape(-1, both.shape[2])
        each.imshow(trains, aspect="auto", cmap=colours, vmin=0, vmax=3, interpolation="nearest")
        each.set(title=name.removesuffix(".spikes"), xlabel="step", yticks=[])
    axes[0].set(ylabel="neuron")
    return _embedded(figure)


def layer_errors(rows: list[TraceRow]) -> str:
    panels = {
        "RMS error of values, % of their RMS": {
            row["trace"]: 100 * row["relative_rms_error"]
            for row in rows
            if row["relative_rms_error"] is not None and not is_spikes(row["trace"])
        },
        "spike slots that differ, %": {
            row["trace"]: 100 * row["share"] for row in rows if row["trace"].endswith(".spikes")
        },
    }
    panels = {title: bars for title, bars in panels.items() if bars}
    figure, axes = _figure(2.6, len(panels))
    for each, (title, bars) in zip(axes, panels.items(), strict=True):
        each.bar_label(each.barh(list(bars), list(bars.values()), color=ACCENT), fmt=" %.2g")
        each.set(xlabel=title)
        each.invert_yaxis()
    return _embedded(figure)


def confusions(metrics: dict[str, Any], classes: Sequence[str]) -> str:
    size = min(len(classes), MOST_NAMED_CLASSES)
    figure, axes = _figure(2.2 + 0.2 * size, len(metrics), width=6 + 0.4 * size)
    for each, (engine, figures) in zip(axes, metrics.items(), strict=True):
        counts = np.array(figures["confusion"])
        each.imshow(counts, cmap="Oranges", vmin=0, vmax=1.7 * counts.max())
        each.set(title=engine, xlabel="decided", ylabel="true")
        if len(classes) > MOST_NAMED_CLASSES:
            continue
        for (truth, decided), count in np.ndenumerate(counts):
            each.text(decided, truth, str(count), ha="center", va="center")
        each.set_xticks(range(len(classes)), _plain(classes))
        each.set_yticks(range(len(classes)), _plain(classes))
    return _embedded(figure)


def values(series: dict[str, Floats], outputs: Sequence[str]) -> str:
    """One sample's values: the first few outputs over the steps, or else all side by side."""
    styles = {"true": (GREY, ":", "_"), "float": (BLUE, "-", "o"), "hardware": (ACCENT, "--", "x")}
    has_steps = series["float"].ndim == 2
    titles = _plain([f"output {name}" for name in outputs[:MOST_DRAWN_OUTPUTS]])
    figure, axes = _figure(2.8, len(titles) if has_steps else 1)
    for name, found in series.items():
        colour, line, mark = styles[name]
        if not has_steps:
            axes[0].plot(found, mark, color=colour, mfc="none", label=name)
            axes[0].set(xlabel="output")
            axes[0].locator_params("x", integer=True, min_n_ticks=1)
        elif found.ndim == 2:
            for each, title, steps in zip(axes, titles, found.T, strict=False):
                each.plot(steps, line, color=colour, lw=1, label=name)
                each.set(title=title, xlabel="step")
    axes[0].legend(frameon=False)
    return _embedded(figure)


def curves(runs: dict[str, dict[str, list[float]]]) -> str:
    """A panel for each quantity, with a line for each run."""
    quantities = list(next(iter(runs.values())))
    figure, axes = _figure(3.4, len(quantities))
    for each, quantity in zip(axes, quantities, strict=True):
        lines = [run[quantity] for run in runs.values()]
        for line in lines:
            each.plot(range(1, len(line) + 1), line, lw=1)
        values = np.concatenate(lines)
        spans_decades = values.max() > 100 * values[values > 0].min(initial=np.inf)
        each.set(xlabel="epoch", title=quantity, yscale="log" if spans_decades else "linear")
    figure.legend(axes[0].lines, _plain(list(runs)), loc="outside right center", frameon=False)
    return _embedded(figure)


def accuracies(lines: list[dict[str, Any]]) -> str:
    """A study's table as dots, and beside them the LUTs where it has those."""
    costed = "lut" in lines[0]
    figure, axes = _figure(1.2 + 0.28 * len(lines), 2 if costed else 1)
    names = _plain([line["name"] for line in lines])
    for key, mark, colour in (
        ("accuracy", "o", GREY),
        ("integer", "x", ACCENT),
        ("published", "|", BLUE),
    ):
        if any(values := [line[key] for line in lines]):
            axes[0].plot(np.array(values, float), names, mark, color=colour, ms=8, label=key)
    axes[0].set(xlabel="accuracy, %")
    axes[0].legend(frameon=False)
    if costed:
        axes[1].barh(names, [line["lut"] for line in lines], color=GREY)
        axes[1].set(xlabel="estimated LUTs")
    for each in axes:
        each.set_ylim(len(lines) - 0.5, -0.5)
    return _embedded(figure)


def rocs(runs: dict[str, Roc]) -> str:
    figure, (axes,) = _figure(3.8, width=7.5)
    for run in runs.values():
        axes.plot(run["false_alarms"], run["recall"], lw=1)
    axes.set(xlabel="false alarms", ylabel="recall")
    figure.legend(axes.lines, _plain(list(runs)), loc="outside right center", frameon=False)
    return _embedded(figure)


def trade_off(
    plans: list[tuple[int, Resources]], chosen: tuple[int, Resources], budget: Resources
) -> str:
    figure, (axes,) = _figure(3)
    for fits, label, face in ((True, "fits", GREY), (False, "does not fit", "white")):
        if points := [(cycles, used.lut) for cycles, used in plans if used.fits(budget) == fits]:
            axes.plot(*zip(*points, strict=True), "o", color=GREY, mfc=face, ms=4, label=label)
    axes.plot(chosen[0], chosen[1].lut, "*", color=ACCENT, ms=14, label="this design")
    axes.axhline(budget.lut, color=GREY, ls=":", label="LUT budget")
    axes.set(xscale="log", yscale="log", xlabel="latency, cycles", ylabel="estimated LUTs")
    axes.legend(frameon=False)
    return _embedded(figure)
