"""The integer description of the coupled-neuron layer."""

from msgspec import Struct

from pyrospike.quantize.spiking.layer import Shape


class CcnnLayer(Struct, frozen=True, tag="ccnn", forbid_unknown_fields=True):
    name: str

    def output_shape(self, shape: Shape) -> Shape:
        raise NotImplementedError

    def needed_input(self, output: Shape) -> Shape:
        raise NotImplementedError
