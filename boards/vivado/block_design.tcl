# The block design: the processing system, and the cores with their interrupts, on one clock. Each
# core has a DMA, unless it streams. Then it is fed through its registers, and its streams stay open.
source [file join $here $family.tcl]

proc configure {cell properties} {
    set prefixed {}
    dict for {name value} $properties {lappend prefixed CONFIG.$name $value}
    if {[llength $prefixed]} {set_property -dict $prefixed [get_bd_cells $cell]}
}

# Versions differ between releases of Vivado, so this takes the newest that is installed.
proc add_ip {cell ip {properties {}}} {
    set found [lsort -dictionary [get_ipdefs -quiet xilinx.com:ip:$ip:*]]
    if {![llength $found]} {error "This Vivado has no IP called $ip. Install its Zynq support."}
    create_bd_cell -type ip -vlnv [lindex $found end] $cell
    configure $cell $properties
}

proc wire {from args} {
    foreach to $args {connect_bd_net [get_bd_pins $from] [get_bd_pins $to]}
}

proc bus {from to} {connect_bd_intf_net [get_bd_intf_pins $from] [get_bd_intf_pins $to]}

proc map_segment {space segment args} {
    assign_bd_address -target_address_space [get_bd_addr_spaces $space] {*}$args \
        [get_bd_addr_segs $segment]
}

proc ps_pin {role} {return ps/[dict get $::ps $role]}

proc add_processing_system {} {
    global ps
    add_ip ps [dict get $ps ip]
    set has_preset [llength $::vivado_boards]
    apply_bd_automation -rule xilinx.com:bd_rule:[dict get $ps ip] \
        -config [dict replace [dict get $ps preset] apply_board_preset [expr {$has_preset > 0}]] \
        [get_bd_cells ps]
    # After the preset, which would overwrite them.
    configure ps $::processing_system
    configure ps [dict replace [dict get $ps properties] [dict get $ps frequency] $::clock_mhz]
}

proc port {interconnect side number} {format %s/%s%02d_AXI $interconnect $side $number}

proc add_core {core vlnv control_port} {
    set name [dict get $core name]
    create_bd_cell -type ip -vlnv $vlnv $name
    bus [port control M $control_port] $name/s_axi
    wire [ps_pin clock] $name/aclk
    wire reset/peripheral_aresetn $name/aresetn
    map_segment ps/Data $name/s_axi/* -range $::register_span -offset [dict get $core core_address]
    if {![dict exists $core pins]} return
    dict for {pin direction} [dict get $core pins] {
        connect_bd_net [create_bd_port -dir $direction $pin] [get_bd_pins $name/$pin]
    }
}

proc add_dma {core control_port index} {
    set name [dict get $core name]
    set dma ${name}_dma
    # The DMA reads memory as wide as it sends. A burst of 256 such beats is at most AXI's 4 kB.
    set bits [dict get $core bus_bits]
    add_ip $dma axi_dma [list c_include_sg 0 c_sg_include_stscntrl_strm 0 \
        c_sg_length_width $::dma_length_bits c_mm2s_burst_size 256 \
        c_m_axi_mm2s_data_width $bits c_m_axis_mm2s_tdata_width $bits]
    bus $dma/M_AXIS_MM2S $name/s_axis
    bus $name/m_axis $dma/S_AXIS_S2MM
    bus [port control M $control_port] $dma/S_AXI_LITE
    bus $dma/M_AXI_MM2S [port memory S [expr {2 * $index}]]
    bus $dma/M_AXI_S2MM [port memory S [expr {2 * $index + 1}]]
    wire [ps_pin clock] $dma/s_axi_lite_aclk $dma/m_axi_mm2s_aclk $dma/m_axi_s2mm_aclk
    wire reset/peripheral_aresetn $dma/axi_resetn
    map_segment ps/Data $dma/S_AXI_LITE/Reg -range $::register_span \
        -offset [dict get $core dma_address]
    foreach space {Data_MM2S Data_S2MM} {map_segment $dma/$space [ps_pin memory_segment]}
}

proc add_memory_port {dmas} {
    configure ps [dict get $::ps memory_properties]
    add_ip memory smartconnect [list NUM_SI [expr {2 * $dmas}] NUM_MI 1]
    bus memory/M00_AXI [ps_pin memory]
    wire [ps_pin clock] memory/aclk [ps_pin memory_clock]
    wire reset/interconnect_aresetn memory/aresetn
}

proc wire_interrupts {cores} {
    if {[llength $cores] == 1} {
        wire [dict get [lindex $cores 0] name]/irq [ps_pin interrupts]
        return
    }
    # The successor has the same pins, but older releases of Vivado lack it.
    if {[llength [get_ipdefs -quiet xilinx.com:ip:xlconcat:*]]} {
        add_ip interrupts xlconcat
    } else {
        create_bd_cell -type inline_hdl -vlnv xilinx.com:inline_hdl:ilconcat:1.0 interrupts
    }
    configure interrupts [list NUM_PORTS [llength $cores]]
    for {set index 0} {$index < [llength $cores]} {incr index} {
        wire [dict get [lindex $cores $index] name]/irq interrupts/In$index
    }
    wire interrupts/dout [ps_pin interrupts]
}

proc make_block_design {name cores vlnvs} {
    set count [llength $cores]
    set with_dma {}
    foreach core $cores {
        if {[dict exists $core dma_address]} {lappend with_dma $core}
    }
    set dmas [llength $with_dma]
    create_bd_design $name
    add_processing_system
    add_ip reset proc_sys_reset
    add_ip control smartconnect [list NUM_SI 1 NUM_MI [expr {$count + $dmas}]]
    bus [ps_pin control] control/S00_AXI
    wire [ps_pin clock] reset/slowest_sync_clk control/aclk [ps_pin control_clock]
    wire [ps_pin reset] reset/ext_reset_in
    wire reset/interconnect_aresetn control/aresetn
    for {set index 0} {$index < $count} {incr index} {
        add_core [lindex $cores $index] [lindex $vlnvs $index] $index
    }
    if {$dmas} {add_memory_port $dmas}
    for {set index 0} {$index < $dmas} {incr index} {
        add_dma [lindex $with_dma $index] [expr {$count + $index}] $index
    }
    wire_interrupts $cores
    # Leaves no segment that the DMA can reach without an address or an exclusion.
    assign_bd_address
    validate_bd_design
    save_bd_design
}
