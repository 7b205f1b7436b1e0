"""What an engineer reads: each module's ports and header, and the block diagram."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from amaranth.hdl import Module, ResetInserter, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from networks import STORAGE, random_network, random_plan
from small_cores import PLANS

from pyrospike.common.errors import ToolError
from pyrospike.hw import emit
from pyrospike.hw.blocks.loops import Loop
from pyrospike.hw.blocks.parameters import Parameters, ParameterTable
from pyrospike.hw.header import contract, port_table
from pyrospike.hw.layout import Axis
from pyrospike.hw.netlist import netlists

HEADED = re.compile(r"^/\*\n(.*?) \*/\nmodule \\?([^ (]+) ?\((.*?)\);", re.MULTILINE | re.DOTALL)
SVG = "{http://www.w3.org/2000/svg}"


def headers(design):
    """Each module's header as one line, by the module's name."""
    found = (each for text in design.verilog().values() for each in HEADED.findall(text.decode()))
    return {module: re.sub(r"\s+(\*\s+)*", " ", header) for header, module, _ in found}


@pytest.mark.parametrize("name", PLANS)
def test_each_module_has_a_header_that_lists_its_ports_and_no_name_from_python(small_core, name):
    for file, content in small_core(name).verilog().items():
        text = content.decode()
        modules = HEADED.findall(text)
        assert len(modules) == text.count("\nendmodule")
        assert f"{modules[0][1]}.v" == file
        for header, module, declared in modules:
            if module == "pyrospike_top":
                continue
            ports = set(re.findall(r"[\w$]+", declared)) - {"clk", "rst"}
            assert set(re.findall(r"^ \*   (?:input|output) +(\w+)", header, re.MULTILINE)) == ports
            streams = {port.split("__")[0] for port in ports}
            assert set(re.findall("`(.*?)`", header)) <= ports | streams, module


def test_the_contracts_of_rarer_blocks_leave_no_name_from_python_either():
    rng = np.random.default_rng(60)  # draws an encoder and padding
    parts = random_plan(random_network(rng), rng).build().modules("core")
    blocks = [module.component for each in parts for module in netlists(*each)]
    assert {"PoissonEncoder", "PadRows"} <= {type(block).__name__ for block in blocks}
    for block in blocks:
        named = re.findall(r"`([^`]*?)(?:__\w+)?`", " ".join(contract(block)))
        assert set(named) <= set(block.signature.members), type(block)


def test_headers_give_the_numbers_of_this_core(small_core):
    design = small_core("mlccnn")
    found, stage = headers(design), design.manifest.stages[0]
    assert f"Latency: {design.manifest.latency_cycles} cycles" in found["pyrospike_top"]
    assert "from 9 readings, through 2 steps" in found["pyrospike_core_ccnn"]
    assert f"{stage.implementation}. Busy for {stage.busy_cycles} " in found["pyrospike_core_ccnn"]
    assert "map of 3 x 3, and gives that row by row in 5 " in found["pyrospike_core_ccnn_feeder"]


def test_a_spiking_stage_says_what_it_computes(small_core):
    found = headers(small_core("csnn"))
    convolution, linear = (found[f"pyrospike_core_layer{number}"] for number in (1, 2))
    assert "Its kernel is 2 x 2, at a stride of 1 x 1, with weights of 3 bits." in convolution
    assert "It takes the max of each block of 2 x 2 spikes." in convolution
    assert "each block of" not in linear
    assert re.search(r"multiplies \d+ inputs? by the weights of \d+ channels?\.", linear)


def test_an_empty_memory_is_cleared_by_a_loop_and_any_other_is_listed():
    def verilog(*words):
        table = ParameterTable(np.array([words]).T, 4)
        return emit.to_verilog({"ram": Parameters(table, STORAGE, loadable=True)})["ram.v"]

    assert "ram_word <= 2;" in verilog(0, 0, 0)
    assert "ram[1] =" not in verilog(0, 0, 0)
    assert re.findall(r"ram\[\d\] = 4'h(.)", verilog(0, 5, 0)) == ["0", "5", "0"]


def test_a_paragraph_appears_only_where_its_condition_holds(small_core):
    for name, loadable in (("csnn", False), ("csnn-loadable", True)):
        header = headers(small_core(name))["pyrospike_core_layer2_weights"]
        assert ("The first beats on `load_i`" in header) == loadable


def test_the_port_table_says_where_each_number_lies():
    pair = data.StructLayout({"flag": 1, "y": Axis("step", signed(5), 2)})
    table = port_table(wiring.Signature({"map": In(Axis("lane", pair, 3))}).create())
    assert [line.strip() for line in table[1:]] == [
        "input  map  33 bits",
        "[lane < 3].flag: 1 bit at bit 11*lane",
        "[lane < 3].y[step < 2]: 5 signed bits at bit 11*lane + 1 + 5*step",
    ]


class Counter(wiring.Component):
    """Counts."""

    count: Out(2)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.count.eq(Loop(m, "count", 3, 1).index)
        return m


def test_a_reset_from_outside_a_signature_still_reaches_its_component():
    class Parent(wiring.Component):
        """Holds a counter."""

        clear: In(1)

        def elaborate(self, platform):
            m = Module()
            m.submodules.counter = ResetInserter(self.clear)(counter := Counter())
            m.d.comb += Signal(2, name="seen").eq(counter.count)
            return m

    assert ".clear(clear)" in emit.to_verilog({"parent": Parent()})["parent.v"]


def test_a_failure_of_yosys_is_explained(monkeypatch):
    monkeypatch.setattr(emit, "_TO_VERILOG", "no_such_pass")
    with pytest.raises(ToolError, match=r"Yosys failed \(.*no_such_pass"):
        emit.to_verilog({"counter": Counter()})


def cards(design):
    """The texts in each card of the diagram by its title, and those outside the cards."""
    drawing = ElementTree.parse(design.folder / "core.svg").getroot()
    texts = [[text.text for text in card.iter(f"{SVG}text")] for card in drawing.iter(f"{SVG}g")]
    outside = [text.text for text in drawing.findall(f"{SVG}text")]
    return {title: rest for title, *rest in texts}, outside


@pytest.mark.parametrize("name", PLANS)
def test_the_diagram_has_each_stage_in_order_with_its_file_and_plan(small_core, name):
    design = small_core(name)
    drawn, _ = cards(design)
    stages = design.manifest.stages[:-1]
    chain = [title for title in drawn if title not in ("control", "loader", "data", "blanking")]
    assert chain == ["framer", *(f"stage_{stage.name}" for stage in stages), "decision"]
    for stage in stages:
        file, *texts = drawn[f"stage_{stage.name}"]
        assert (design.folder / file).name == f"pyrospike_core_{stage.name}.v"
        assert any(f"{stage.implementation}. Busy for {stage.busy_cycles:,} " in t for t in texts)


def test_the_diagram_follows_the_wires(small_core):
    design = small_core("csnn")
    drawn, outside = cards(design)
    blocks = ["rows", "window", "lane0, 1 of 2", "neurons", "spike_pool", "queue"]
    assert [text for text in drawn["stage_layer1"] if text in blocks] == blocks
    widths = [probes[-1].layout.width for probes in design.manifest.probes.values() if probes]
    assert [text.split()[0] for text in outside if text.endswith(("bit", "bits"))][1:] == [
        str(width) for width in widths
    ]
    assert "32 bits to load_i" in cards(small_core("csnn-loadable"))[1]
