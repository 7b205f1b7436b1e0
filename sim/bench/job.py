"""What a bench is asked to check."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from pyrospike.common.arrays import Ints, Traces
from pyrospike.graph import integer
from pyrospike.graph.decision import Results
from pyrospike.graph.network import Network
from pyrospike.graph.node import StreamState
from pyrospike.hw.manifest import Design, load_design
from pyrospike.sim.compare import first_mismatches

JOB_VARIABLE = "PYROSPIKE_JOB"


@dataclass(frozen=True)
class Job:
    design: Design
    codes: Ints
    reference: Traces  # PyTorch's spikes for `codes`, which overrule the integer model's

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"design": str(self.design.folder.absolute()), "codes": self.codes}
        np.savez(path, allow_pickle=False, **arrays | self.reference)

    @classmethod
    def load(cls) -> Self:
        arrays = dict(np.load(os.environ[JOB_VARIABLE]))
        return cls(load_design(Path(str(arrays.pop("design")))), arrays.pop("codes"), arrays)

    @property
    def window(self) -> Ints:
        """The packets of the first sample."""
        return self.codes[: self.design.network.hops_to_fill]

    def expected(
        self,
        codes: Ints,
        margin: int = 0,
        loaded: Network | None = None,
        state: StreamState | None = None,
    ) -> tuple[Results, Traces]:
        network = loaded or self.design.network
        results, traces = integer.trace(network, codes, margin, state)
        referenced = codes is self.codes and network is self.design.network
        return results, traces | self.reference if referenced else traces


def assert_equal(expected: Traces, got: Traces) -> None:
    mismatches = first_mismatches(expected, got)
    assert not mismatches, "; ".join(map(str, mismatches))
