"""What a user may choose when training a CSNN."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pyrospike.common.errors import InputError
from pyrospike.data.classes import AlarmOption
from pyrospike.model.csnn.spec import CsnnSpec, Surrogate

EPOCH_CLIPS = 1024
_PAPER = CsnnSpec()
_Count = Annotated[int, Meta(ge=1)]
_Batch = Annotated[int, Meta(ge=2, le=EPOCH_CLIPS)]
_Rate = Annotated[float, Meta(gt=0, le=1)]


class CsnnTrainOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    protocol: Annotated[
        Literal["augmented", "paper"],
        Meta(
            description="augmented: varied clips, validated on other recordings; paper: the "
            "paper's recipe, whose random split of clips leaks and is for reproduction only"
        ),
    ] = "augmented"
    alarm: AlarmOption = None
    group: Annotated[
        str | None, Meta(description="a CSV file of `file name,group`; no group is ever split")
    ] = None
    init: Annotated[
        str | None,
        Meta(
            description="a model to fine-tune, which keeps its shape and classes; "
            "DATA may then have no fire"
        ),
    ] = None
    epochs: Annotated[
        _Count | None,
        Meta(
            description=f"rounds of {EPOCH_CLIPS} varied clips: 500, or 10 with --init; "
            "paper: at most 2000 passes over the clips"
        ),
    ] = None
    twin_share: Annotated[
        float,
        Meta(description="the share of epochs with estimated rates for spikes", gt=0, lt=1),
    ] = 0.8
    patience: Annotated[
        _Count | None,
        Meta(
            description="stop after this many spiking epochs without a better validation loss, "
            "and keep the best; never by default; paper: 100"
        ),
    ] = None
    batch: Annotated[_Batch | None, Meta(description="clips in a batch: 64")] = None
    learning_rate: Annotated[
        _Rate | None, Meta(description="its peak: 0.007; paper: a constant 0.001")
    ] = None
    synthetic: Annotated[
        float, Meta(description="the share of synthetic crackle and near misses", ge=0, lt=1)
    ] = 0.2
    surrogate: Annotated[
        Surrogate | None,
        Meta(
            description="learn through time with this surrogate gradient, instead of the faster "
            "gradient of the rates; paper: fast-sigmoid"
        ),
    ] = None
    ternary: Annotated[
        bool,
        Meta(
            description="give conv2 and conv3 weights of -1, 0 and 1, which `quantize` keeps "
            "exactly; with --init, leave such weights as they are; never from scratch with "
            "--surrogate or the paper's protocol"
        ),
    ] = True
    steps: Annotated[int, Meta(description="time steps, T", ge=1, le=512)] = _PAPER.steps
    beta: Annotated[float, Meta(description="what a membrane keeps", ge=0, le=1)] = _PAPER.beta
    threshold: Annotated[float, Meta(description="where a neuron fires", gt=0, le=100)] = (
        _PAPER.threshold
    )
    reset: Annotated[
        Literal["subtract", "zero"], Meta(description="what a spike does to the membrane")
    ] = _PAPER.reset
    fire: Annotated[
        Literal[">", ">="], Meta(description="how a membrane is compared with the threshold")
    ] = _PAPER.fire
    channels: Annotated[tuple[int, ...], Meta(description="channels of the three convolutions")] = (
        _PAPER.channels
    )
    hidden: Annotated[
        int, Meta(description="width of the first linear layer; 0 leaves it out", ge=0, le=4096)
    ] = _PAPER.hidden
    pool_currents: Annotated[
        tuple[int, ...],
        Meta(description="convolutions that pool before their neurons; the paper's prose has 2,3"),
    ] = ()
    seed: Annotated[
        int, Meta(description="seeds the split, the clips and the weights", ge=0, lt=1 << 32)
    ] = 0
    resume: Annotated[bool, Meta(description="continue an interrupted run")] = False

    def spec(self) -> CsnnSpec:
        try:
            return CsnnSpec(**{name: getattr(self, name) for name in CsnnSpec.__struct_fields__})
        except ValueError as error:
            raise InputError(f"the network's options: {error}.") from None

    def schedule(self) -> "Schedule":
        """What was left out, filled in for the protocol."""
        if self.protocol == "paper":
            return Schedule(
                twin_epochs=0,
                epochs=self.epochs or 2000,
                patience=self.patience or 100,
                batch=self.batch or 64,
                learning_rate=self.learning_rate or 1e-3,
                surrogate=self.surrogate or "fast-sigmoid",
                ternary=False,
                paper=True,
            )
        epochs = self.epochs or (10 if self.init else 500)
        return Schedule(
            twin_epochs=0 if self.init else max(1, int(epochs * self.twin_share)),
            epochs=epochs,
            patience=self.patience,
            batch=self.batch or 64,
            learning_rate=self.learning_rate or 7e-3,
            surrogate=self.surrogate,
            ternary=self.ternary and bool(self.init or not self.surrogate),
            paper=False,
        )


class Schedule(Struct, frozen=True, kw_only=True):
    twin_epochs: int
    epochs: int  # the twin's included
    patience: int | None
    batch: int
    learning_rate: float
    surrogate: Surrogate | None
    ternary: bool
    paper: bool  # plain Adam at a constant rate, with nothing shared between weights
