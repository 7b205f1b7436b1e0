"""`pyrospike pack`."""

import zlib
from pathlib import Path

import numpy as np

from pyrospike.commands.handoff import golden_codes
from pyrospike.commands.models import PathArgument, integer_network, open_model
from pyrospike.common.errors import InputError
from pyrospike.common.files import require_replaceable, write_whole
from pyrospike.graph import integer
from pyrospike.hw.manifest import Design, load_design
from pyrospike.hw.plan import loadable
from pyrospike.modelfile import Model, network_hash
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
        image = loadable.pack(built, manifest.slots, network, manifest.board.fabric)
    except InputError as error:
        raise InputError(f"{name} cannot be loaded into {design.folder}: {error}") from None
    # For the driver's self-test: what this model makes of the design's first golden vector.
    test = integer.run(network, golden_codes(design.trained, built.whole)[:1])
    own = model.trained.calibration
    calibration = own.margin, own.sure, ~(own.margin + own.sure)
    words = np.array([*test.labels, *test.flags, *test.scores[0], *calibration])
    return image + words.astype("<i4").tobytes()


def _is_image(content: bytes, classes: int) -> bool:
    """Whether a CRC of all before it is followed only by words for the driver."""
    ends = range(len(content) - 4 * (5 + classes), len(content), 4)
    return any(zlib.crc32(content[:end]) == _CRC_RESIDUE for end in ends)


def pack(model: PathArgument, folder: PathArgument, output: PathArgument) -> Packed:
    """Write the image with which a driver loads `model` into the loadable design in `folder`."""
    opened, design = open_model(model), load_design(Path(folder))
    image = image_for(design, opened, model)
    require_replaceable(Path(output), lambda old: _is_image(old, design.network.classes))
    write_whole(Path(output), image)
    identity = network_hash(integer_network(opened, model))
    return {"image": str(output), "bytes": len(image), "model_hash": f"{identity:016x}"}
