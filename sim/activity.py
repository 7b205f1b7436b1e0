"""Switching activity in SAIF, for Vivado's power estimate."""

import re
from pathlib import Path

from pyrospike.common.arrays import Ints
from pyrospike.common.drafts import draft_folder
from pyrospike.common.files import write_whole
from pyrospike.hw.manifest import Design
from pyrospike.sim.bulk import BulkSimulator
from pyrospike.sim.outputs import ACTIVITY

# Verilator begins with a comment, and lists the ports again under a root of its own.
_EXTRAS = re.compile(r"\A//[^\n]*\n|^ \(INSTANCE \$rootio\n.*?^ \)\n", re.MULTILINE | re.DOTALL)


def write_activity(design: Design, codes: Ints, folder: Path) -> None:
    """Of a core that is kept busy with these samples. Its one root is the top module."""
    with draft_folder() as scratch:
        BulkSimulator(design, scratch).run(design.network.packets_of(codes), probed=False)
        write_whole(folder / ACTIVITY, _EXTRAS.sub("", (scratch / ACTIVITY).read_text()))
