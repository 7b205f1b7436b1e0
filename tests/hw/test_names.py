"""A path in a timing report can be read: whatever it passes has a name that says where it is."""

import numpy as np
import pytest
from networks import random_network, random_plan
from register_names import instances, poorly_named, ports, registers
from small_cores import PLANS

from pyrospike.hw.emit import to_verilog

BADLY_NAMED = r"""
module top(\port$9$0 , clk);
  reg \$auto$verilog_backend.cc:2542:dump_module$289  = 0;
  input [3:0] \port$9$0 ;
  input clk;
  reg [3:0] \$20 ;
  reg signed [8:0] \membrane$41  = 9'h000;
  reg [15:0] _05_;
  reg [15:0] ring [31:0];
  \top.U$0  \U$0  (
  );
endmodule
"""


def assert_well_named(verilog):
    for found in (registers, ports, instances):
        assert found(verilog) and not poorly_named(found(verilog))


def test_the_counter_finds_each_kind_of_poor_name():
    assert len(registers(BADLY_NAMED)) == 5
    assert poorly_named(registers(BADLY_NAMED))[1:] == ["$20", "membrane$41", "_05_"]
    assert poorly_named(ports(BADLY_NAMED)) == ["port$9$0"]
    assert poorly_named(instances(BADLY_NAMED)) == ["U$0"]


@pytest.mark.parametrize("name", PLANS)
def test_a_small_core_has_no_poor_name(small_core, name):
    assert_well_named(b"".join(small_core(name).verilog().values()).decode())


def test_rarer_blocks_have_none_either():
    rng = np.random.default_rng(60)  # draws an encoder, padding, a synapse and a pool
    core = random_plan(random_network(rng), np.random.default_rng(1)).build()  # across lanes
    verilog = "".join(to_verilog(dict(core.modules("core"))).values())
    assert {"random", "map_begun", "lane0_ch0_synapse", "lane0_ch0_across"} <= {*registers(verilog)}
    assert_well_named(verilog)


def test_a_register_tells_its_lane_channel_and_pipeline_step(small_core):
    files = {name: text.decode() for name, text in small_core("csnn").verilog().items()}
    stage, kernel = (files[f"pyrospike_core_layer1{part}.v"] for part in ("", "_kernel"))
    assert {"rows", "window", "lane1", "neurons", "down_rows"} <= {*instances(stage)}
    assert {"lane1_ch3_membrane", "ring_read0"} <= {*registers(stage)}
    assert any(name.startswith("ch3_cycle1_counter") for name in registers(kernel))
