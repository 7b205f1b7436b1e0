"""`pyrospike verify`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from pyrospike.report.results import Verification
from pyrospike.sim.outputs import withdraw_stale_verdicts

if TYPE_CHECKING:
    from pyrospike.data.npz import DataArgument


def verify(
    folder: str | PathLike[str],
    *,
    data: "DataArgument | None" = None,
    split: str | None = None,
    limit: int | None = None,
    cocotb: bool | None = None,
    waves: bool = False,
    activity: bool = False,
    stages: bool = False,
    lint: bool = False,
    soak: int | bool = False,
    system: bool = False,
    load: str | PathLike[str] | None = None,
    play: Sequence[str | PathLike[str]] = (),
    max_latency: int | None = None,
    max_accuracy_loss: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Verification:
    """Simulate the Verilog in `folder` against its model, and write the report there.

    Without `data` the samples are synthetic. `passed` is false on any edit of the design,
    mismatch, failed test or missed gate; `failures` says which, and `checks` has them by check.
    `max_accuracy_loss` is in points. `system` adds the firmware, with a model of any DMA. `stages`
    adds each spiking layer alone to the cocotb regression. `soak` is a number of samples, or True
    for as many as take a moment. With the address of a Dask `scheduler`, its workers share the
    samples. A cocotb regression that has passed on the same inputs runs again only if `cocotb` is
    True. `activity` writes switching activity for Vivado's power estimate. A design with a
    microphone also hears two short scenes, or the whole recordings in `play`.
    """
    # A run may be killed at any moment, so this comes even before the slow imports.
    withdraw_stale_verdicts(Path(folder))
    from pyrospike.commands.verification import VerifyOptions, run_verification
    from pyrospike.data.npz import data_path

    options = VerifyOptions(
        data=None if data is None else data_path(data),
        split=split,
        limit=limit,
        cocotb=cocotb,
        waves=waves,
        activity=activity,
        stages=stages,
        lint=lint,
        soak=soak,
        system=system,
        load=load,
        play=[Path(each) for each in play],
        max_latency=max_latency,
        max_accuracy_loss=max_accuracy_loss,
        jobs=jobs,
        scheduler=scheduler,
    )
    return run_verification(Path(folder), options)
