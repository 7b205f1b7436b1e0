"""The shape of a CSNN."""

from msgspec import Struct


class CsnnSpec(Struct, frozen=True, tag="csnn", forbid_unknown_fields=True):
    steps: int = 15
