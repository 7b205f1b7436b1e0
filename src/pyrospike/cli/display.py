"""Printing a command's result for a person."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

# Too long for a terminal; the report and --json have them.
_IN_REPORT = {
    "layers",
    "disagreements",
    "largest_gaps",
    "first_mismatches",
    "checks",
    "design_digest",
}
_MOST_CLASSES = 40  # in a confusion matrix; a wider one is no table in any terminal
_MOST_ITEMS, _MOST_STEPS = 40, 3  # in a table's cell


def lines(
    summary: Mapping[str, Any], indent: str = "", classes: Sequence[str] = ()
) -> Iterator[str]:
    classes = summary.get("classes", classes)
    for key, value in summary.items():
        title = f"{indent}{key.replace('_', ' ')}:"
        if key in _IN_REPORT or value is None or value == [] or value == {}:
            continue
        if isinstance(value, Mapping):
            yield title
            yield from lines(value, f"{indent}  ", classes)
        elif key == "confusion":
            yield from (f"{indent}{line}" for line in _confusion(value, classes))
        elif key == "failures":
            yield from (f"FAILED: {failure}" for failure in value)
        elif isinstance(value, list) and isinstance(value[0], Mapping):
            yield title
            yield from _table(value)
        else:
            yield f"{title} {_cell(value) if key in ('classes', 'outputs') else _text(value)}"


def _confusion(counts: list[list[int]], classes: Sequence[str]) -> Iterator[str]:
    if len(counts) > _MOST_CLASSES:
        yield f"confusion: --json has the matrix of all {len(counts):,} classes"
        return
    names = classes or list(map(str, range(len(counts))))
    rows = [["true \\ decided", *names]]
    rows += [[name, *map(_text, row)] for name, row in zip(names, counts, strict=True)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    yield "confusion:"
    for name, *cells in rows:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)])


def _table(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Laid out here, since `tabulate` takes most of the time and memory of a long `predict`."""
    keys = [key for key in rows[0] if any(row.get(key) is not None for row in rows)]
    if {"scores", "values"} <= set(keys):  # the same, in the core's units and in the model's
        keys.remove("scores")
    columns, line = [], ""
    for key in keys:
        cells = _cells([row.get(key) for row in rows])
        width = max(len(key) + 2, *map(len, cells))
        columns.append([key.replace("_", " "), "-" * width, *cells])
        side = ">" if type(rows[0][key]) in (int, float) else "<"
        line += f"  {{:{side}{width}}}"
    return (line.format(*cells).rstrip() for cells in zip(*columns, strict=True))


def _cells(values: list[Any]) -> list[str]:
    """Spares the usual columns of a long table a look at each value."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return values
    if kinds == {bool}:
        return ["yes" if value else "no" for value in values]
    return list(map(_cell, values))


def _cell(value: Any) -> str:
    """Of the answers at many steps, or of very many outputs, only those at the ends."""
    if not isinstance(value, list) or not value:
        return _text(value)
    most, shown = (_MOST_STEPS, 1) if isinstance(value[0], list) else (_MOST_ITEMS, 3)
    if len(value) <= most:
        return _text(value)
    between = f"... {len(value) - 2 * shown:,} more in --json ..."
    return f"{_text(value[:shown])} {between} {_text(value[-shown:])}"


def _text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case str():
            return value
        case None:
            return ""
        case float():
            return f"{value:.5g}"
        case [[*_], *_]:
            return "; ".join(map(_text, value))
        case [*_]:
            return ", ".join(map(_text, value))
    return str(value)
