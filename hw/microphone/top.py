"""The Verilog of a listening device, from its core out to the board's pins."""

from pathlib import Path

from amaranth.lib import wiring
from amaranth.lib.wiring import In

from pyrospike.boards.catalog import Board
from pyrospike.boards.pins import INPUTS
from pyrospike.common.templates import render
from pyrospike.hw.bus.axi import AXI_LITE
from pyrospike.hw.emit import core_module, pins, to_verilog, top_module
from pyrospike.hw.microphone.design import ListenerDesign
from pyrospike.hw.microphone.listener import Listener
from pyrospike.hw.microphone.observer import Observer
from pyrospike.hw.microphone.reset import ResetButton


def listener_module(prefix: str) -> str:
    return f"{prefix}_listener"


def device_verilog(
    design: ListenerDesign, core: wiring.Signature, board: Board, prefix: str
) -> dict[str, str]:
    """By file name: the top module, and all that lies between it and the core."""
    listener, processor = Listener(design, core_module(prefix), core), board.family.processor
    parts = {listener_module(prefix): listener, f"{prefix}_reset": ResetButton()}
    if processor:
        parts[f"{prefix}_observer"] = Observer()
    top = render(
        Path(__file__).with_name("top.v.j2"),
        top=top_module(prefix),
        prefix=prefix,
        design=design,
        pins=board.pins,
        inputs=INPUTS,
        processor=processor,
        bus=pins(wiring.Signature({"s_axi": In(AXI_LITE)})),
    )
    return {f"{top_module(prefix)}.v": top, **to_verilog(parts)}
