"""What an imported network is for: stated, shown by its data, or guessed from its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyrospike.common.errors import InputError
from pyrospike.data.classes import find_alarms, guess_alarm, plain, suggest_a_detector
from pyrospike.model.imported.lowering.readout import Returned
from pyrospike.model.imported.options import ImportOptions
from pyrospike.model.outputs import Task
from pyrospike.model.spiking.layer import Readout

IDLE_CLASS = "idle"
_GUESSED = (
    "nothing showed whether its outputs are class scores or values, and they were taken for {}. "
    "Import it with --task to settle that."
)


@dataclass(frozen=True)
class Hints:
    options: ImportOptions
    y: NDArray[Any] | None  # the data's labels or true values
    hears: bool  # it has a front end for sound


@dataclass(frozen=True)
class Purpose:
    result: Returned
    task: Task
    each_step: bool
    readout: Readout
    names: tuple[str, ...]
    alarm: str
    doubt: str


def find_purpose(results: list[Returned], hints: Hints, varies: bool) -> Purpose:
    """`varies` says that the input is new at every step."""
    result, options, y = results[0], hints.options, hints.y
    steps, _, count = result.values.shape
    names = _names(count, options)
    task, doubt = (options.task, "") if options.task else _task(results, hints, names, varies)
    if task == "regression":
        alike = (each for each in results if each.values.shape[2] == count)
        result = min(alike, key=lambda each: each.counts)  # membranes, if it returns both
    if options.alarm and task != "detection":
        raise InputError("only a detector has an alarm. Leave out --alarm, or --task.")
    if result.squash and task == "regression":
        raise result.squash.refuse(
            f"a core cannot compute `{result.squash.function}`. Return the values before it, or "
            "give --task classification."
        )
    each_step = options.each_step
    if each_step is None:
        if task == "regression":
            is_wanted = options.readout is None if y is None else y[0].size > count
        else:
            is_wanted = task == "classification" and y is not None and y[0].size == steps != count
        each_step = is_wanted and result.has_every_step and steps > 1
    elif each_step and (task == "detection" or not result.has_every_step):
        raise InputError("--each-step needs a module that returns every step, and no detector.")
    if each_step:
        readout = result.readouts[-1]
    else:
        readout = options.readout or result.readouts[-1 if task == "regression" else 0]
    alarm = _alarm(names, options) if task == "detection" else names[0]
    return Purpose(result, task, each_step, readout, names, alarm, doubt)


def _names(count: int, options: ImportOptions) -> tuple[str, ...]:
    names = options.classes or tuple(map(str, range(count)))
    if count == 1 and names[1:] == (IDLE_CLASS,):
        names = names[:1]
    if len(names) != count or len({*map(plain, names)}) != count or names == (IDLE_CLASS,):
        raise InputError(
            f"has {count} outputs. Give --classes as many distinct names, and --population if "
            "several neurons stand for one."
        )
    return names


def _task(
    results: list[Returned], hints: Hints, names: tuple[str, ...], varies: bool
) -> tuple[Task, str]:
    """And the doubt, if it is a guess."""
    result, options, doubt = results[0], hints.options, ""
    is_named_so = bool(guess_alarm(names) or suggest_a_detector(names))
    if options.alarm or result.squash or (options.classes and is_named_so):
        gives_values = False
    elif hints.y is not None:
        gives_values = not _are_labels(hints.y, len(result.values), len(names))
    elif hints.hears or (result.counts and (len(results) == 1 or len(names) > 1)):
        gives_values = False
    else:
        gives_values = _seems_values(results, options, varies)
        doubt = _GUESSED.format("values" if gives_values else "class scores")
    if gives_values:
        return "regression", doubt
    is_said_so = options.alarm or (options.classes and is_named_so)
    is_detector = is_said_so or ((hints.hears or is_named_so) and not options.each_step)
    return "detection" if is_detector else "classification", doubt


def _are_labels(y: NDArray[Any], steps: int, count: int) -> bool:
    if y.dtype.kind not in "biuf":
        return True
    rows = y.reshape(len(y), -1)
    if rows.shape[1] == count > 1:
        return bool((np.sort(rows) == (np.arange(count) == count - 1)).all())  # one-hot
    # One number for several outputs can only be a label.
    return rows.shape[1] in (1, steps) and (count > 1 or bool(np.isin(rows, (0, 1)).all()))


def _seems_values(results: list[Returned], options: ImportOptions, varies: bool) -> bool:
    """Of membranes or a last Linear. Only the usual forms of each kind are guessed."""
    result, has_spikes = results[0], any(each.counts for each in results)
    count, follows_input = result.values.shape[2], varies and result.has_every_step
    if result.counts:
        raise InputError(
            "its one output could be an alarm's spikes or a membrane's value. Give --task "
            "detection or regression, or --data with a `y`."
        )
    if count == 1 or (
        count == 2 and follows_input and not has_spikes and options.readout != "membrane sum"
    ):
        return True
    is_summed = result.route.summed or (result.has_every_step and not varies)
    is_usual = options.readout or options.classes or has_spikes or is_summed
    if options.readout == "membrane sum" or (count > 2 and is_usual):
        return False
    raise InputError(
        f"its {count} outputs could be class scores or values. Give --task detection, "
        "classification or regression, or --data with a `y`."
    )


def _alarm(names: tuple[str, ...], options: ImportOptions) -> str:
    if options.alarm:
        alarm, *others = find_alarms(names, options.alarm, Path("--classes"))
        if others:
            raise InputError(
                "a core has one alarm class, and a trained network's outputs cannot be merged. "
                "Train it with one output for all fire, or give --alarm one class."
            )
        return alarm
    if guess := names[0] if len(names) == 1 else guess_alarm(names):
        return guess
    raise InputError(
        f"which class is the alarm? Give --alarm one of: {', '.join(names)}; or give --task "
        "classification if it is no detector."
    )
