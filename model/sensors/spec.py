"""The stored scaling of sensor readings."""

from msgspec import Struct


class SensorFrontEnd(Struct, frozen=True, tag="sensors", forbid_unknown_fields=True):
    features: tuple[str, ...]
