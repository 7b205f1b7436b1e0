"""Running an imported model on the board, from floats to floats."""

from __future__ import annotations  # PYNQ images have older Pythons

import ctypes
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from pyrospike_pynq import Core, Fault, load_bitstream

__all__ = ["Fault", "FloatCore", "Output", "load_bitstream"]


@dataclass(frozen=True)
class Output:
    """With a `fault` it is not to be trusted, and a detector's label is the alarm class."""

    values: Any  # in the float model's units: [output], or [step, output] if it gives each step's
    label: str | None  # of class scores, at the last step
    fault: str | None = None


class FloatCore(Core):  # type: ignore[misc]
    """A core whose model has no front end. `input_shape` is that of one sample."""

    def __init__(self, name: str = "pyrospike", margin: int | None = None) -> None:
        super().__init__(name, margin)
        self.input_shape = tuple(self._facts["units"]["input_shape"])
        self._output_shape = tuple(self._facts["units"]["output_shape"])
        if not self.input_shape:
            raise ValueError(f"{name} has a front end. Open it as a Core.")

    def run(self, x: Any) -> Output:
        """One sample, in the layout that the model was trained with."""
        return self._call(self._c.pyro_run, x, self.input_shape, self._output_shape)

    def step(self, x: Any) -> Output:
        """The next step of a sequence, for a core that was built with --stream.

        The first starts from neurons at rest, as does the next after `gap`, `run`, a `Fault` or an
        input that the codes cannot hold.
        """
        if not self._facts["keeps_state"]:
            raise ValueError("this core takes whole samples. Use `run`, or build with --stream")
        return self._call(self._c.pyro_step, x, self.input_shape[1:], self._output_shape[-1:])

    def _call(
        self, function: Any, x: Any, shape: tuple[int, ...], given: tuple[int, ...]
    ) -> Output:
        with np.errstate(over="ignore"):  # what becomes infinite is a fault
            floats = np.ascontiguousarray(x, np.float32)
        if floats.shape != (prod(shape),) and _sizes(floats.shape) != _sizes(shape):
            raise ValueError(f"the input has the shape {shape}, not {floats.shape}")
        output = np.zeros(1, [("label", np.uint32), ("values", np.float32, self._output_shape)])
        function.restype = ctypes.c_char_p
        cause = function(ctypes.c_void_p(floats.ctypes.data), ctypes.c_void_p(output.ctypes.data))
        self._port.raise_errors()
        label, room = output[0]
        values = room.ravel()[: prod(given)].reshape(given)
        if np.isnan(values).any():
            raise Fault(cause.decode())
        name = self.classes[label] if self._facts["task"] != "regression" else None
        return Output(values, name, cause.decode() if cause else None)


def _sizes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
