"""A trained float model, as plain data."""

from typing import Annotated

from msgspec import Meta, Struct

from pyrospike.common.arrays import Floats, Ints
from pyrospike.common.errors import InputError
from pyrospike.data.audio.spec import MelFrontEnd
from pyrospike.data.sensors.spec import SensorFrontEnd
from pyrospike.model.csnn.spec import CsnnSpec
from pyrospike.model.imported.spec import ImportedSpec
from pyrospike.model.mlccnn.spec import MlccnnSpec
from pyrospike.model.outputs import Outputs

_Score = Annotated[int, Meta(ge=-(1 << 31), lt=1 << 31)]


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Of the alarm, in the integer model's scores. By default, any fire is sure."""

    margin: _Score = 0  # added to the alarm's score
    sure: _Score = 0  # a window counts in full if the alarm's score leads by this much


class FloatModel(Struct, frozen=True, forbid_unknown_fields=True):
    classes: tuple[str, ...]  # the outputs' names
    alarm: str  # the class that means fire; in a model that is no detector, the first
    frontend: MelFrontEnd | SensorFrontEnd | None
    spec: CsnnSpec | MlccnnSpec | ImportedSpec
    weights: dict[str, Floats]
    trained_on: Ints  # 64-bit fingerprints of the training samples
    recipe: dict[str, str | int | float | bool | None] = {}  # the training options
    caveat: str = ""  # shown wherever a user meets the model
    merged: dict[str, str] = {}  # labels in the data, and the class that stands for them
    calibration: Calibration = Calibration()  # `quantize` sets it
    outputs: Outputs = Outputs()

    def __post_init__(self) -> None:
        if len(set(self.classes)) != len(self.classes):
            raise ValueError(f"a model needs distinct classes, not {self.classes}")
        self.outputs.check(len(self.classes))
        if self.outputs != Outputs() and not self.is_imported:
            raise ValueError("only an imported network has other outputs than a detector's")
        if not self.is_detector and self.alarm != self.classes[0]:
            raise ValueError("only a detector has an alarm class")
        if self.alarm not in self.classes:
            raise ValueError(f"the alarm class {self.alarm!r} is not one of {self.classes}")
        if not set(self.merged.values()) <= set(self.classes):
            raise ValueError(f"a label is merged into a class that is not one of {self.classes}")
        if isinstance(self.spec, MlccnnSpec) != isinstance(self.frontend, SensorFrontEnd):
            raise ValueError("an ML-CCNN, and no other network, takes sensor readings")

    @property
    def is_detector(self) -> bool:
        return self.outputs.task == "detection"

    @property
    def is_imported(self) -> bool:
        return isinstance(self.spec, ImportedSpec)

    @property
    def mel(self) -> MelFrontEnd:
        """The front end of a model that must hear sound."""
        if not isinstance(self.frontend, MelFrontEnd):
            raise InputError("the model does not read sound. Give a CSNN, such as `csnn`.")
        return self.frontend

    @property
    def sensors(self) -> SensorFrontEnd:
        assert isinstance(self.frontend, SensorFrontEnd)
        return self.frontend

    @property
    def imported(self) -> ImportedSpec:
        assert isinstance(self.spec, ImportedSpec)
        return self.spec
