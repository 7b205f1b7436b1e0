"""The shape of an ML-CCNN."""

from msgspec import Struct


class MlccnnSpec(Struct, frozen=True, tag="mlccnn", forbid_unknown_fields=True):
    steps: int = 2
