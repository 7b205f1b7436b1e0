"""`pyrospike evaluate` and `pyrospike predict`."""

import logging
from pathlib import Path

from pyrospike.commands.engines import Engine, default_engine, run_engine
from pyrospike.commands.models import PathArgument, open_model, through_microphone
from pyrospike.common.errors import InputError
from pyrospike.data.npz import DataArgument, data_path
from pyrospike.families.answers import Answers
from pyrospike.frontends import front_end_of
from pyrospike.graph.decision import Flag
from pyrospike.model.imported.dataset import steps_in
from pyrospike.modelfile import Model
from pyrospike.quantize.units import output_scale
from pyrospike.results import Evaluation, Prediction, Predictions

log = logging.getLogger(__name__)


def _for_length(model: Model, paths: list[Path]) -> Model:
    """A model that answers at each step takes sequences of any length."""
    if not model.trained.outputs.each_step or model.trained.frontend:
        return model
    lengths = {steps_in(model.trained, path) for path in paths}
    if len(lengths) > 1:
        raise InputError("the files' sequences differ in length. Give one length at a time.")
    return model.for_steps(lengths.pop()) if model.trained.imported.input_steps > 1 else model


def evaluate(
    model: PathArgument,
    data: DataArgument,
    *,
    engine: Engine | None = None,
    split: str | None = None,
    microphone: str | None = None,
    gain_db: int | None = None,
) -> Evaluation:
    """Score a model on DATA: its `test` part where there is one, otherwise all.

    Arrays without `y` measure the engine against the float model. With the `microphone` "i2s", the
    front end is the one that `build` puts in the fabric.
    """
    path = data_path(data)
    opened = _for_length(open_model(model), [path])
    trained = through_microphone(opened, model, microphone, gain_db).trained
    engine = engine or default_engine(opened)
    samples = front_end_of(trained).read_labelled(trained, path, split)
    if samples.y is None and engine == "float":
        raise InputError(f"{path}: has no array 'y' to measure against. Add it, or use `predict`.")
    results = run_engine(opened, model, samples, engine)
    answers = Answers.of(trained, None if engine == "float" else opened.integer, results)
    if samples.trained_on:
        log.warning(
            "The model was trained on %d of these %d samples, so the figures flatter it.",
            len(samples.trained_on),
            len(samples),
        )
    found: Evaluation = {"engine": engine, "data": samples.source, "samples": len(samples)}
    if samples.y is None:
        floating = Answers.of(trained, None, run_engine(opened, model, samples, "float"))
        if answers.decides:
            found["agreement"] = float((answers.labels == floating.labels).mean())
        else:
            found["against_float"] = answers.errors(floating.values)
    elif answers.decides:
        found = {**found, **answers.metrics(samples.y)}
    else:
        found["error"] = answers.errors(samples.y)
    if answers.decides:
        found["classes"] = list(trained.classes)
    found["invalid"] = len(samples.faults.keys() | set(results.flags.nonzero()[0].tolist()))
    found["first_fault"] = samples.faults[min(samples.faults)] if samples.faults else None
    found["trained_on"] = len(samples.trained_on)
    return found


def predict(model: PathArgument, *files: DataArgument, engine: Engine | None = None) -> Predictions:
    """Run the model on every clip, row or sample.

    One with a `fault` is not valid, and a detector gives it the alarm's label.
    """
    if not files:
        raise InputError("predict needs at least one file.")
    paths = [data_path(file) for file in files]
    opened = _for_length(open_model(model), paths)
    trained, engine = opened.trained, engine or default_engine(opened)
    samples = front_end_of(trained).read_unlabelled(trained, paths)
    results = run_engine(opened, model, samples, engine)
    network = None if engine == "float" else opened.integer
    answers = Answers.of(trained, network, results)

    rows: list[Prediction] = [{"sample": name} for name in samples.names]
    if answers.decides:
        for row, label, scores in zip(rows, answers.names(), answers.scores.tolist(), strict=True):
            row["label"], row["scores"] = label, scores
    is_scaled = trained.is_imported and not output_scale(trained, network).is_plain
    if is_scaled or not answers.decides:
        for row, values in zip(rows, answers.values.tolist(), strict=True):
            row["values"] = values
    for at, (row, flags) in enumerate(zip(rows, results.flags.tolist(), strict=True)):
        row["valid"] = not flags and at not in samples.faults
        row["fault"] = samples.faults.get(at) or (Flag(flags).describe() if flags else None)
    if answers.decides:
        return {"engine": engine, "classes": list(trained.classes), "results": rows}
    return {"engine": engine, "outputs": list(trained.classes), "results": rows}
