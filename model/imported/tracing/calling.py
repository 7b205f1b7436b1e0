"""Running a module once under the tracer, in whichever way it takes its input."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import snntorch
import torch
from torch import Tensor, nn

from pyrospike.common.errors import InputError
from pyrospike.model.imported.feeds import Feed
from pyrospike.model.imported.spec import Timing
from pyrospike.model.imported.tracing.cells import TracedNeurons
from pyrospike.model.imported.tracing.layers import MiscalledError
from pyrospike.model.imported.tracing.operations import UnsupportedError
from pyrospike.model.imported.tracing.signals import Lost, Signal
from pyrospike.model.imported.tracing.tracer import Tracer, leaves

_SEQUENCE_LAYOUTS = {"[step, sample, ...]": 0, "[sample, step, ...]": 1, "[sample, ..., step]": -1}


class _NoNeuronsError(MiscalledError):
    """With why the result could not be followed, if so."""


@dataclass(frozen=True)
class Run:
    timing: Timing
    steps: int
    x: Tensor  # [one step or all, sample, ...]
    layers: list[TracedNeurons]
    outputs: list[tuple[Tensor, Signal | Lost]]
    calls: int
    draws: int  # steps of spikes that the module drew by itself


@contextmanager
def working_copy(module: nn.Module) -> Iterator[nn.Module]:
    """On the CPU and in eval mode. The user's module, and snnTorch's registry, stay as they are."""
    # Membranes left from training carry gradients, which cannot be copied.
    held = (tensor for each in module.modules() for tensor in leaves(vars(each)))
    memo: dict[int, Any] = {id(each): each.detach().clone() for each in held if not each.is_leaf}
    try:
        twin = copy.deepcopy(module, memo).cpu().float().eval()
    except (TypeError, RuntimeError) as error:
        raise InputError(f"the module cannot be copied ({error}). Give a fresh one.") from None
    registered = [each for each in twin.modules() if isinstance(each, snntorch.SpikingNeuron)]
    snntorch.SpikingNeuron.instances += registered  # where `snntorch.utils.reset` looks
    try:
        with torch.random.fork_rng(devices=[]):
            yield twin
    finally:
        for each in registered:
            with suppress(ValueError):
                snntorch.SpikingNeuron.instances.remove(each)


def traced_runs(module: nn.Module, feed: Feed) -> Iterator[Run]:
    """Each way of calling that gives every layer each step of every sample in turn."""
    failures: dict[str, MiscalledError] = {}
    ways: dict[str, int | None] = {"[sample, ...]": None}
    ways |= _SEQUENCE_LAYOUTS if feed.steps and feed.timing != "static" else {}
    for layout, axis in ways.items():
        try:
            if axis is None:
                yield _run_without_step_axis(module, feed)
            else:
                yield _run(module, feed, feed.timing or "sequence", feed.steps, axis)
        except MiscalledError as error:
            failures[layout] = error
    if len(failures) < len(ways):
        return
    unseen = [str(each) for each in failures.values() if isinstance(each, _NoNeuronsError)]
    if unseen:
        advice = "Use snnTorch's, write their equations out, or export the network to NIR."
        raise UnsupportedError(f"no spiking neuron was seen to run. {advice} {unseen[0]}".strip())
    tried = "; ".join(f"as {way}: {why}".rstrip(".") for way, why in [*failures.items()][:2])
    raise InputError(
        f"the module does not run on this input ({tried}). Check --input-shape, which has no "
        "batch or step axis, and --steps, --input and --batch. `forward` must take the input alone."
    )


def _run_without_step_axis(module: nn.Module, feed: Feed) -> Run:
    """The module does one step a call, or loops over a static input."""
    timing, steps = feed.timing, feed.steps
    first = _run(module, feed, "static", None, None)
    if first.steps == 1:
        if steps is None:
            raise InputError("the module does one step a call. Give their number with --steps.")
        first = _run(module, feed, "static" if first.draws else timing or "static", steps, None)
    if steps not in (None, first.steps):
        raise MiscalledError(f"it takes {first.steps} steps by itself, not {steps}")
    if timing not in (None, first.timing):
        raise MiscalledError(f"its input is {first.timing}, not {timing}")
    if first.draws:
        # Chances of 0 and 1 are the only ones that both sides draw alike.
        certain = replace(feed, examples=lambda _: (feed.examples("static") > 0.5).float())
        return _run(module, certain, "static", steps if first.calls > 1 else None, None)
    return first


def _run(module: nn.Module, feed: Feed, timing: Timing, steps: int | None, axis: int | None) -> Run:
    """With `axis`, all steps go in at once; otherwise there is a call for each of `steps`."""
    x, static = feed.examples(timing), timing == "static"
    given, frame = x.clone(), x if static else x[0]
    tracer = Tracer(given, Signal.of_input(None if static else steps, len(frame), frame.shape[1:]))
    try:
        with working_copy(module) as twin, tracer.watching(_at_rest(twin)):
            ready = feed.prepare(given)
            if axis is not None:
                returned = [twin(ready.movedim(0, axis).contiguous())]
            else:
                frames = [ready if static else ready[step] for step in range(steps or 1)]
                returned = [twin(each.clone()) for each in frames]
    except InputError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise MiscalledError(f"{type(error).__name__}: {error}") from None
    outputs = [(each, tracer.signals[each]) for each in leaves(returned) if each in tracer.signals]
    if not (layers := tracer.layers):
        raise _NoNeuronsError(next((s.reason for _, s in outputs if isinstance(s, Lost)), ""))
    counts = {len(layer.spikes) for layer in layers}
    if len(counts) > 1 or (steps and counts != {steps}):
        raise MiscalledError(f"its layers take {sorted(counts)} steps, not {steps or 'as many'}")
    timing = "poisson" if tracer.draws else timing
    x, outputs = x[None] if static else x, outputs or _recorded(layers[-1])
    return Run(timing, counts.pop(), x, layers, outputs, len(returned), tracer.draws)


def _at_rest(module: nn.Module) -> nn.Module:
    """Without the state of its last run. Libraries and people name the method differently."""
    trained = [each.clone() for each in module.parameters()]
    for each in module.modules():
        for name in ("reset_mem", "reset_states", "reset"):
            if callable(reset := getattr(each, name, None)):
                with suppress(TypeError):  # it takes arguments, so `forward` calls it
                    reset()
    if not all(
        a.allclose(b, 0, 0, True) for a, b in zip(trained, module.parameters(), strict=True)
    ):
        raise InputError("the module's `reset` changes its weights. Rename that method.")
    return module


def _recorded(last: TracedNeurons) -> list[tuple[Tensor, Signal | Lost]]:
    """For a module that keeps its results in attributes: those of its last neurons."""
    spikes, membranes = torch.stack(last.spikes), torch.stack(last.membranes)
    index = Signal.of_input(len(spikes), spikes.shape[1], last.fired.shape).index.flatten(2)
    fired, held = (Signal(route, spikes.shape[1], index) for route in (last.fired, last.held))
    return [(spikes, fired)] if last.compared else [(spikes, fired), (membranes, held)]
