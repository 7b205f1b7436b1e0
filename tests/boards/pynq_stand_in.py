"""Stands in for the `pynq` package, with the simulated system behind it. $BRIDGE is its program."""

import os
import subprocess

import numpy as np

_bridge = subprocess.Popen(
    [os.environ["BRIDGE"], "bridge"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
)


def _ask(operation, *words, content=b"", size=4):
    _bridge.stdin.write(np.array([ord(operation), *words, 0, 0, 0][:4], "<u4").tobytes() + content)
    _bridge.stdin.flush()
    return _bridge.stdout.read(size)


class Clocks:
    fclk0_mhz = 100.0


class Overlay:
    def __init__(self, path):
        assert path.endswith("design/out/pyrospike.bit")


class MMIO:
    def __init__(self, address, length):
        self._device = [0x4000_0000, 0x4001_0000].index(address)

    def read(self, offset):
        return int.from_bytes(_ask("r", self._device, offset), "little")

    def write(self, offset, value):
        _ask("w", self._device, offset, value)


class _Buffer(np.ndarray):
    def flush(self):
        _ask("f", content=self.tobytes())

    def invalidate(self):
        self[:] = np.frombuffer(_ask("i", size=self.nbytes), self.dtype)


def allocate(shape, dtype):
    buffer = np.zeros(shape, dtype).view(_Buffer)
    buffer.device_address = int.from_bytes(_ask("a"), "little")
    return buffer
