"""Following every tensor through one run of a module, whatever Python drives it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from pyrospike.model.imported.tracing import brevitas
from pyrospike.model.imported.tracing.cells import overridden_kind, states_dynamics
from pyrospike.model.imported.tracing.joins import on_one_route
from pyrospike.model.imported.tracing.layers import Layers
from pyrospike.model.imported.tracing.operations import Activation, UnsupportedError
from pyrospike.model.imported.tracing.rules import POINTWISE, Call, difference, follow, masked_fill
from pyrospike.model.imported.tracing.signals import UNSET, Lost, Signal, UntraceableError

_REARRANGING = {
    *("T", "mT", "t", "movedim", "permute", "swapaxes", "transpose", "flip"),
    *("flatten", "unflatten", "reshape", "reshape_as", "view", "view_as", "squeeze", "unsqueeze"),
    *("getitem", "setitem", "select", "narrow", "chunk", "split", "unbind", "index_select"),
    *("cat", "concat", "concatenate", "stack", "expand", "expand_as", "repeat"),
}
_ABOVE, _BELOW = {"gt": ">", "ge": ">="}, {"lt": ">", "le": ">="}
_OF_A_BIT = {*POINTWISE.split(), *_ABOVE, *_BELOW, "eq", "ne", "bool", "invert", "logical_not"}
_CHANCES = Activation("chances", "only rate coding may clamp the input. Clamp the data instead")
_BRANCH = "the module's path depends on its values. Take the same path for every input"


def leaves(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif brevitas.is_quantized(value):
        yield value.value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)


class Tracer(TorchFunctionMode):
    def __init__(self, x: Tensor, signal: Signal) -> None:
        super().__init__()
        self.signals: Any = WeakTensorKeyDictionary({x: signal})  # tensor to Signal or Lost
        self.layers = Layers()
        self.draws = 0  # steps of spikes that the module drew from its input
        self._input = signal.route
        self._noise: Any = WeakTensorKeyDictionary()  # tensors of even chances from 0 to 1
        self._inside: list[tuple[str, nn.Module]] = []
        self._opaque: nn.Module | None = None  # what it does is known, and is not followed

    @contextmanager
    def watching(self, root: nn.Module) -> Iterator[None]:
        self._inside = [("the input", root)]
        with ExitStack() as stack:
            for path, module in root.named_modules():
                name = f"{path} ({type(module).__name__})" if path else type(module).__name__
                name = getattr(module, "title", name)  # a NIR node has its own
                stack.enter_context(module.register_forward_pre_hook(partial(self._enter, name)))
                stack.enter_context(module.register_forward_hook(self._leave, with_kwargs=True))
                if kind := overridden_kind(module):
                    self._watch_inherited(name, module, kind)
            with self, torch.no_grad():
                yield

    def _watch_inherited(self, name: str, module: nn.Module, kind: Any) -> None:
        """No hook sees `super().forward`, so a class that does goes in between."""

        def forward(cell: nn.Module, *given: Any, **named: Any) -> Any:
            self._inside.append((name, cell))
            self._opaque = cell
            result = kind.forward(cell, *given, **named)
            self._leave(cell, given, named, result)
            return result

        between = type(kind.__name__, (kind,), {"forward": forward})
        module.__class__ = type(type(module).__name__, (type(module), between), {})

    def _enter(self, name: str, module: nn.Module, _: Any) -> None:
        self._inside.append((name, module))
        if self._opaque is None and (states_dynamics(module) or brevitas.is_quantizer(module)):
            self._opaque = module

    def _leave(self, module: nn.Module, given: Any, named: Any, result: Any) -> None:
        name, _ = self._inside.pop()
        if module is not self._opaque:
            return
        x, results = next(leaves([given, named])), list(leaves(result))
        signal = self.signals.get(x)
        try:
            if not brevitas.is_quantizer(module):
                self._neurons(name, module, signal, results)
            elif isinstance(signal, Signal):
                owner = self._inside[-1][0].partition(".fused_")[0].split(" (")[0]
                rounding = brevitas.rounding_of(module, x, owner)
                self.signals[results[0]] = signal.along(signal.route.then(rounding))
            elif signal:
                self.signals[results[0]] = signal
        except UntraceableError as error:
            raise UnsupportedError(f"{name}: {error}.") from None
        self._opaque = None

    def _neurons(self, name: str, module: Any, signal: Any, results: list[Tensor]) -> None:
        if isinstance(signal, Lost):
            raise UnsupportedError(signal.reason)
        if signal is None:
            raise UntraceableError(
                "its input left PyTorch on the way, or does not come from the network's at the "
                "same step"
            )
        level = self.signals.get(module.threshold) if hasattr(module, "threshold") else None
        if isinstance(level, Lost):
            raise UnsupportedError(level.reason)

        def fed_back(spikes: Signal) -> Any:
            self.signals[stand_in := torch.zeros(spikes.index.shape)] = spikes
            self._opaque = None
            found = self.signals.get(next(leaves(module.recurrent(stand_in))))
            self._opaque = module
            if isinstance(found, Lost):
                raise UnsupportedError(found.reason)
            return found

        recurrence = fed_back if hasattr(module, "recurrent") else None
        spikes, membranes = self.layers.step(name, module, signal, results[0], recurrence, level)
        reason = f"{name}: its synaptic current is not an output. Use its spikes or membranes."
        self.signals.update(dict.fromkeys(results[1:], Lost(reason, spikes.rank)))
        self.signals[results[0]] = spikes
        self.signals[module.mem] = membranes

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._opaque is not None:
            return func(*args, **kwargs)
        # A property such as `x.T` arrives as its descriptor's __get__.
        named: Any = func
        full_name = (named.__self__ if func.__name__ == "__get__" else func).__name__
        known = [self.signals[each] for each in leaves([args, kwargs]) if each in self.signals]
        before = args
        if known and full_name.strip("_") in ("add", "iadd", "sub", "isub", "mul", "imul"):
            # In place, a constant would be overwritten before it is read.
            is_constant = isinstance(args[0], Tensor) and args[0] not in self.signals
            before = (args[0].clone(), *args[1:]) if is_constant else args
        result, name = func(*args, **kwargs), full_name.strip("_")
        if name in ("rand", "rand_like"):
            self._noise[result] = True
        if not known:
            return result
        layer = self._inside[-1][0]
        if full_name == "__bool__":
            raise UnsupportedError(f"{layer}: {_BRANCH}.")
        outputs = list(leaves(args[0] if name == "setitem" else result))
        if not outputs or name.endswith("_like") or name.startswith("new_"):
            return result
        found: list[Signal | Lost]
        rank = max(each.rank for each in known)
        if lost := [each for each in known if isinstance(each, Lost)]:
            found = [replace(lost[0], rank=rank)] * len(outputs)
        else:
            try:
                found = [*self._follow(Call(name, layer, outputs[0]), func, before, kwargs, known)]
            except UntraceableError as error:
                found = [Lost(f"`{name}` in {layer}: {error}.", rank)] * len(outputs)
        self.signals.update(zip(outputs, found, strict=False))
        return result

    def _follow(
        self, call: Call, func: Callable[..., Any], args: Any, kwargs: Any, known: list[Signal]
    ) -> list[Signal]:
        function, first = call.function, known[0]
        operands, named = (self._swap(each, lambda signal: signal) for each in (args, kwargs))
        if function in ("getitem", "setitem") and any(map(self.signals.get, leaves(args[1]))):
            if function == "getitem" or not isinstance(operands[1], Signal):
                raise UntraceableError("it picks values by a signal. Use constant indices")
            return [masked_fill(call, *operands)]
        if function in _REARRANGING:
            shared = known[:1] if function.endswith("_as") else known
            moved = dict(zip(shared, on_one_route(shared, call.layer), strict=True))
            indices = self._swap(args, lambda each: moved.get(each, each).index.contiguous(), True)
            result = func(*indices, **self._swap(kwargs, lambda each: moved.get(each, each).index))
            results = leaves(indices[0] if function == "setitem" else result)
            return [moved[first].indexed(index) for index in results]
        rest = (*args[1:], *kwargs.values())
        if function == "clamp" and first.route is self._input and rest == (0, 1):
            return [first.along(first.route.then(replace(_CHANCES, name=call.layer)))]
        if function == "bernoulli":
            return [self._drawn(first)]
        is_alone = len(known) == 1 and all(each.numel() == 1 for each in leaves(rest))
        if (
            function in _OF_A_BIT
            and is_alone
            and operands[0] is first
            and self.layers.is_bit(first)
        ):
            low, high = func(torch.tensor([0, 1]).to(args[0]), *args[1:], **kwargs).double()
            return [first.affine(high - low, low, call.layer)]
        if function in _ABOVE | _BELOW:
            above, below = operands if function in _ABOVE else operands[::-1]
            if isinstance(below, Tensor) and below in self._noise:
                return [self._drawn(above.indexed(above.index.expand(call.result.shape)))]
            excess, fire = difference(call, above, below), (_ABOVE | _BELOW)[function]
            values = args[0] - args[1] if function in _ABOVE else args[1] - args[0]
            return [self.layers.compare(*self._inside[-1], excess, fire, values, call.result)]
        return [follow(call, *operands, **named)]

    def _swap(self, value: Any, pick: Callable[[Signal], Any], unset: bool = False) -> Any:
        """`value` with something of its signal in place of each tensor that has one."""
        if brevitas.is_quantized(value) and value.value in self.signals:
            value = value.value
        if isinstance(value, Tensor):
            if value in self.signals:
                return pick(self.signals[value])
            constant = unset and value.is_floating_point()
            return torch.full(value.shape, UNSET) if constant else value
        if isinstance(value, dict):
            return {key: self._swap(item, pick, unset) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._swap(item, pick, unset) for item in value)
        return value

    def _drawn(self, chances: Signal) -> Signal:
        """Rate coding: each copy of a static input becomes the next step."""
        route, each = chances.route, chances.batch * chances.route.size
        route = route.inputs[0] if route.operation == _CHANCES else route
        if route is not self._input or chances.index.numel() % each or chances.steps.any():
            raise UntraceableError("only a whole static input can be rate-coded, unscaled")
        copies = chances.index.reshape(-1, each)
        steps = self.draws + 1 + torch.arange(len(copies))
        self.draws += len(copies)
        index = (copies + steps[:, None] * each).view(chances.index.shape)
        return Signal(route, chances.batch, index)
