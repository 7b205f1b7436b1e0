"""`pyrospike pack`."""

import zlib
from pathlib import Path

import numpy as np

from pyrospike.commands.handoff import golden_codes
from pyrospike.commands.models import PathArgument, integer_network, open_model
from pyrospike.common.errors import InputError
from pyrospike.common.files import require_replaceable, write_whole
from pyrospike.firmware.generate import takes_floats
from pyrospike.graph import integer
from pyrospike.graph.network import Network
from pyrospike.hw.manifest import Design, load_design
from pyrospike.hw.plan import loadable
from pyrospike.model.trained import FloatModel
from pyrospike.modelfile import Model, network_hash
from pyrospike.quantize.units import output_scale
from pyrospike.results import Packed

_CRC_RESIDUE = 0x2144DF1C  # the CRC of any bytes that end in their own


def image_for(design: Design, model: Model, name: PathArgument) -> bytes:
    if not design.manifest.slots:
        raise InputError(f"{design.folder}: is not loadable. Build it with --loadable.")
    network = integer_network(model, name)
    try:
        # The firmware keeps the built model's front end and class names.
        for part in ("frontend", "classes"):
            if getattr(model.trained, part) != getattr(design.trained, part):
                raise InputError(f"it differs in its {part}. Build a core for this model.")
        built, manifest = design.network, design.manifest
        has_floats = takes_floats(design.trained, design.network)
        if has_floats and _input_order(model.trained) != _input_order(design.trained):
            raise InputError("it takes its input in another order. Build a core for this model.")
        image = loadable.pack(built, manifest.slots, network, manifest.board.fabric)
    except InputError as error:
        raise InputError(f"{name} cannot be loaded into {design.folder}: {error}") from None
    # For the driver's self-test: what this model makes of the design's first golden vector.
    test = integer.run(network, golden_codes(design.trained, built.whole)[:1])
    own = model.trained.calibration
    settings = [own.margin, own.sure]
    if has_floats:
        scale = output_scale(model.trained, network)
        pairs = np.stack([scale.step, scale.offset], axis=1).astype("<f4")
        settings = pairs.view("<i4").ravel().tolist() + settings
    words = np.array([*test.labels, *test.flags, *test.scores[0], *settings, ~sum(settings)])
    return image + words.astype("<i4").tobytes()


def _input_order(trained: FloatModel) -> list[int] | None:
    return trained.imported.order.ravel().tolist() if trained.is_imported else None


def _is_image(content: bytes, network: Network) -> bool:
    """Whether a CRC of all before it is followed only by words for the driver."""
    most_words = 5 + network.score_count + 2 * network.classes
    ends = range(max(len(content) - 4 * most_words, 0), len(content), 4)
    return any(zlib.crc32(content[:end]) == _CRC_RESIDUE for end in ends)


def pack(model: PathArgument, folder: PathArgument, output: PathArgument) -> Packed:
    """Write the image with which a driver loads `model` into the loadable design in `folder`."""
    opened, design = open_model(model), load_design(Path(folder))
    image = image_for(design, opened, model)
    require_replaceable(Path(output), lambda old: _is_image(old, design.network))
    write_whole(Path(output), image)
    identity = network_hash(integer_network(opened, model))
    return {"image": str(output), "bytes": len(image), "model_hash": f"{identity:016x}"}
