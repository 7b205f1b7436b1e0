"""What a user may state when importing a network."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pyrospike.data.classes import ClassNames
from pyrospike.model.imported.spec import Timing
from pyrospike.model.outputs import Task
from pyrospike.model.spiking.layer import Readout
from pyrospike.model.spiking.neurons import Reset

Size = Annotated[int, Meta(ge=1)]


class ImportOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    input_shape: Annotated[
        tuple[Size, ...] | None,
        Meta(description="of one step of one sample, such as 1,28,28; NIR states its own"),
    ] = None
    steps: Annotated[
        Annotated[int, Meta(ge=1, le=65536)] | None,
        Meta(description="time steps a sample, unless the module loops by itself"),
    ] = None
    input: Annotated[
        Timing | None,
        Meta(
            description="the same at every step, new at every step, or chances of a spike "
            "(default: what the module or --data shows; otherwise static, or sequence for NIR)"
        ),
    ] = None
    readout: Annotated[
        Readout | None, Meta(description="what the scores are (default: what the module returns)")
    ] = None
    task: Annotated[
        Task | None,
        Meta(
            description="whether it raises an alarm, picks a class or gives values (default: what "
            "the other options, the y of --data or the module show)"
        ),
    ] = None
    each_step: Annotated[
        bool | None,
        Meta(description="give a result at every step (default: if a regression returns them)"),
    ] = None
    population: Annotated[
        Size, Meta(description="neighbouring output neurons that are summed for each class")
    ] = 1
    classes: Annotated[
        tuple[str, ...] | None, Meta(description="their names, in the order of the outputs")
    ] = None
    alarm: Annotated[
        ClassNames | None,
        Meta(description="the class that wins ties and stands in every faulty result"),
    ] = None
    weights: Annotated[
        str | None, Meta(description="PyTorch: the state dict, from torch.save or safetensors")
    ] = None
    arguments: Annotated[
        str | None, Meta(description="PyTorch: the constructor's keywords, as a JSON object")
    ] = None
    batch: Annotated[
        int, Meta(description="samples to prove on; set it for a fixed batch size", ge=1, le=1024)
    ] = 8
    exporter: Annotated[
        Literal["snntorch", "norse", "sinabs", "spikingjelly", "nir"] | None,
        Meta(description="NIR: the library whose equations and defaults the graph follows"),
    ] = None
    reset: Annotated[
        tuple[Reset, ...] | Reset | None,
        Meta(
            description="NIR: what a spike does to a membrane, for all layers or for each: zero, "
            "subtract (a step later), 'subtract now' or none"
        ),
    ] = None
    reset_delay: Annotated[bool | None, Meta(description="NIR: snnTorch's option")] = None
    dt: Annotated[Annotated[float, Meta(gt=0)] | None, Meta(description="NIR: seconds a step")] = (
        None
    )
    integrate: Annotated[
        Literal["dt", "step"] | None,
        Meta(
            description="NIR: whether a step of IF and I adds r dt times the input, or r times "
            "(default: what the graph shows); for Sinabs' LIF, step is norm_input=False"
        ),
    ] = None
    fire: Annotated[
        Literal[">", ">="] | None, Meta(description="NIR: the comparison that fires (default: >)")
    ] = None
    most_spikes: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="NIR: of a neuron in one step, or 0 for no limit (default: 1)"),
    ] = None
    floor: Annotated[float | None, Meta(description="NIR: the least membrane, min_v_mem")] = None
    start: Annotated[
        Literal["zero", "rest"] | None,
        Meta(description="NIR: whether membranes start at 0 or at v_leak (default: zero)"),
    ] = None


_FIELDS = ImportOptions.__struct_fields__
READING = _FIELDS[_FIELDS.index("exporter") :]  # the options that say how to read a NIR graph
