"""Folding a chain of operations on one source into one convolution and its pools.

Every step is an identity of real arithmetic. Where there is none, the layer is refused.
"""

from dataclasses import replace
from math import prod

import torch
from msgspec import structs
from torch import Tensor
from torch.nn import functional

from pyrospike.model.imported.lowering.terms import Chain, before_weights, takes_maximum
from pyrospike.model.imported.tracing.operations import (
    Arrange,
    Convolution,
    Operation,
    Pad,
    Pool,
    Rescale,
    Rounding,
    passing,
    scaling,
    shape_after,
)
from pyrospike.model.imported.tracing.routes import Route
from pyrospike.model.spiking.graph import InputGrid
from pyrospike.model.spiking.layer import NO_PADDING, Padding, Pooling

_WHOLE = 1e-3  # of a step: how far single precision may put a weight from its integer


class Fold:
    """Takes operations in turn. Until a convolution comes, `gain` and `shift` wait for it, and
    pools go to the `source`.

    `bits` says that the source is 0 or 1, and `has_pool` that a sum pool would cost it a stage.
    """

    def __init__(self, source: Route, chain: Chain, *, bits: bool, has_pool: bool) -> None:
        self.source, self.shape, self._bits, self._has_pool = source, source.shape, bits, has_pool
        self.order = torch.arange(source.size).view(self.shape)
        self.gain = torch.ones(self.shape, dtype=torch.float64)
        self.shift = torch.zeros_like(self.gain)
        self.convolution: Convolution | None = None
        self.bias = torch.zeros(0)
        self.current_pool: Pooling | None = None
        self.offset = 0.0  # the input that the padding stands for
        self.grid: InputGrid | None = None
        self._scaler: Operation = scaling(1)  # the last to change the gain or shift, for messages
        self._padding = NO_PADDING
        self._trained = [each for each in chain if isinstance(each, Convolution) and each.trained]
        for at, operation in enumerate(chain):
            self._take(operation, chain[at + 1 :])

    def finish(self, name: str) -> Convolution:
        """Neurons that follow no weights get a kernel that passes each channel on."""
        if self.convolution is None:
            self._convolve(passing(self.shape[0], name))
        assert self.convolution is not None
        return replace(self.convolution, step=self._step(self.convolution.weight))

    def _take(self, operation: Operation, later: Chain) -> None:
        match operation:
            case Arrange(order):
                if self.source.inputs:
                    raise operation.refuse("it reshapes the input after a pool. Do that first.")
                self.order, self.gain, self.shift = (
                    each.flatten()[order] for each in (self.order, self.gain, self.shift)
                )
                self.shape = shape_after(operation, self.shape)
            case Pad(padding):
                if not later or takes_maximum(later[0]) or isinstance(later[0], Rescale | Rounding):
                    raise operation.refuse("padding must come right before a convolution.")
                self._padding = _added(self._padding, padding)
            case Rescale():
                self._rescale(operation)
            case Rounding():
                self._round(operation)
            case Pool():
                self._pool(operation, later)
            case Convolution():
                self._convolve(operation)
            case _:
                raise operation.refuse("it takes a sum over the steps. Pass on each step's spikes.")

    def _rescale(self, affine: Rescale) -> None:
        gain, shift = (
            each.double().expand(prod(self.shape)).reshape(self.shape)
            for each in (affine.gain, affine.shift)
        )
        if (before := self.convolution) is None:
            self.gain, self.shift = self.gain * gain, self.shift * gain + shift
            self._scaler = affine
            return
        gain, shift = per_channel(gain, affine), per_channel(shift, affine)
        if pooling := self.current_pool:
            _must_commute(gain, affine, pooling)
            shift = shift / prod(pooling.size) if pooling.kind == "sum" else shift
            gain, shift = (each.repeat_interleave(pooling.channels) for each in (gain, shift))
        self.convolution = replace(before, weight=before.weight * gain[:, None, None, None])
        self.bias = self.bias * gain + shift

    def _round(self, rounding: Rounding) -> None:
        gain, shift = torch.unique(self.gain), torch.unique(self.shift)
        is_even = self.source.depths == {0} and len(gain) == len(shift) == 1 and gain > 0
        if self.convolution is None and self._bits:
            silent, fired = rounding(self.shift), rounding(self.shift + self.gain)
            self.gain, self.shift = fired - silent, silent
            return
        if self.convolution is None and is_even and rounding.low <= 0 < rounding.high:
            grid = InputGrid(rounding.step / float(gain), rounding.low, rounding.high)
            if self.grid is None:
                self.grid, self.offset = grid, float(-shift / gain) + 0.0
                self.shift = torch.zeros_like(self.shift)
            if grid == self.grid and not self.shift.any():
                return
        raise rounding.refuse(
            "it rounds currents, averages or an unevenly scaled input, which a core keeps exact. "
            "Quantize only weights, biases, spikes and the input."
        )

    def _pool(self, pool: Pool, later: Chain) -> None:
        pooling, after = pool.pooling, shape_after(pool, self.shape)
        if pooling.padding == NO_PADDING and pooling.size != (1, 1):
            down, across = (
                pooling.stride[i] if after[1 + i] > 1 else pooling.size[i] for i in (0, 1)
            )
            pooling = structs.replace(pooling, stride=(down, across))
        tiles, is_max = pooling.tiles and self._padding == NO_PADDING, pooling.kind == "max"
        if pooling.does_nothing and tiles:
            return
        if self.convolution is None:
            earlier = self.source.operation
            is_free = _merged(earlier.pooling, pooling) if isinstance(earlier, Pool) else True
            is_own = tiles and is_free and not self._has_pool
            if is_max or is_own or any(map(takes_maximum, before_weights(later))):
                self._pool_source(replace(pool, pooling=pooling))
                return
        else:
            whole = _merged(self.current_pool, pooling)
            is_last = not any(isinstance(each, Convolution | Pad) for each in later) and all(
                _merged(pooling, each.pooling) for each in later if isinstance(each, Pool)
            )
            if whole and is_last and (is_max or tiles):
                self.current_pool, self.shape = whole, after
                return
        if is_max or self.current_pool:
            raise pool.refuse(
                "a max-pool of currents must be the last step before their neurons. Move it "
                "there or behind them, or use an average pool."
            )
        summing = passing(self.shape[0], pool.name, pooling.size)
        self._convolve(replace(summing, stride=pooling.stride, padding=pooling.padding))

    def _pool_source(self, pool: Pool) -> None:
        pooling, earlier = pool.pooling, self.source.operation
        gain, shift = (
            per_channel(each.reshape(-1, pooling.channels, each[0].numel()), self._scaler)
            for each in (self.gain, self.shift)
        )
        _must_commute(gain, self._scaler, pooling)
        if pooling.kind == "sum":
            shift, self._bits = shift * prod(pooling.size), False
        self.shape = shape_after(pool, self.shape)
        self.gain, self.shift = (each[:, None, None].expand(self.shape) for each in (gain, shift))
        if isinstance(earlier, Pool) and (whole := _merged(earlier.pooling, pooling)):
            self.source, pool = self.source.inputs[0], replace(pool, pooling=whole)
        self.source = self.source.then(pool)

    def _convolve(self, given: Convolution) -> None:
        padding, self._padding = _added(given.padding, self._padding), NO_PADDING
        new = replace(given, weight=given.weight.double(), padding=padding)
        first = self.convolution
        self.convolution = self._scaled(new) if first is None else self._composed(first, new)
        self.shape = shape_after(new, self.shape)

    def _scaled(self, new: Convolution) -> Convolution:
        gain, shift, padded = self.gain, self.shift, new.padding != NO_PADDING
        if padded or new.weight.shape[1:] != self.shape:
            gain, shift = (per_channel(each, self._scaler)[:, None, None] for each in (gain, shift))
        if padded and shift.any():
            zeros = (-shift / gain).flatten()
            is_free = self.source.depths == {0} and not (self._bits or self.grid)
            if not (is_free and zeros.isfinite().all() and zeros.allclose(zeros[0], 1e-6)):
                raise self._scaler.refuse(
                    f"its shift cannot be folded into the padded {new.name}. Put BatchNorm after "
                    "a convolution, or pad nothing; the input may have one shift for all channels."
                )
            self.offset, shift = float(zeros[0]), torch.zeros_like(shift)
        self.bias = (new.weight * shift).sum((1, 2, 3))
        return replace(new, weight=new.weight * gain)

    def _composed(self, first: Convolution, second: Convolution) -> Convolution:
        padding, (down, across) = first.padding, first.stride
        if second.padding != NO_PADDING:
            # Zeros after a sum pool that covers its input exactly are zeros before it.
            covered = tuple(self.gain.shape[1:]) == (self.shape[1] * down, self.shape[2] * across)
            tiles = first.weight.shape[2:] == first.stride and padding == NO_PADDING
            if not (tiles and covered) or self.bias.any():
                raise second.refuse(
                    f"it is padded, and no neurons stand between it and {first.name}. Add some."
                )
            (top, bottom), (left, right) = second.padding
            padding = (top * down, bottom * down), (left * across, right * across)
        weight = functional.conv_transpose2d(second.weight, first.weight, stride=first.stride)
        self.bias = second.weight.sum((2, 3)) @ self.bias
        stride = down * second.stride[0], across * second.stride[1]
        return Convolution(weight, stride, padding, name=second.name)

    def _step(self, folded: Tensor) -> Tensor | None:
        """Each channel's step, if its weights are still the integers that it was trained with."""
        if len(self._trained) != 1 or (step := self._trained[0].step) is None:
            return None
        trained, folded = self._trained[0].weight.flatten(1), folded.flatten(1)
        if len(trained) != len(folded):
            return None
        growth = folded.abs().amax(1) / trained.abs().amax(1)
        step = step * growth.where(growth.isfinite() & (growth > 0), 1)
        whole = folded / step[:, None]
        return (
            step if ((whole - whole.round()).abs() <= _WHOLE + 1e-6 * whole.abs()).all() else None
        )


def per_channel(values: Tensor, operation: Operation) -> Tensor:
    """From a map that is even within each channel."""
    if not values.isfinite().all():
        raise operation.refuse("holds NaN or infinity. Check how its training went.")
    if (values != values[:, :1, :1]).any():
        raise operation.refuse(
            "its constants differ within a channel, where a kernel is shared. Use one a channel."
        )
    return values[:, 0, 0]


def _must_commute(gain: Tensor, scaler: Operation, pooling: Pooling) -> None:
    if pooling.kind == "max" and (gain < 0).any():
        raise scaler.refuse(
            "its negative scale cannot pass the max-pool beside it. Put BatchNorm right after the "
            "convolution."
        )


def _merged(earlier: Pooling | None, pooling: Pooling) -> Pooling | None:
    """One pool that does both, if there is one."""
    if earlier is None:
        return pooling
    if earlier.kind != pooling.kind or not (earlier.tiles and pooling.tiles):
        return None
    size = earlier.size[0] * pooling.size[0], earlier.size[1] * pooling.size[1]
    return Pooling(pooling.kind, size, size)


def _added(a: Padding, b: Padding) -> Padding:
    rows, columns = ((a[i][0] + b[i][0], a[i][1] + b[i][1]) for i in (0, 1))
    return rows, columns
