# Each core alone, placed and routed out of context, for its area and timing in out/<core>/.
# It needs no board files.
#
#   vivado -mode batch -source core_only.tcl
set here [file dirname [file normalize [info script]]]
source [file join $here common.tcl]

foreach core $cores {
    create_project -in_memory -part $part
    read_verilog [verilog_of $core]
    read_xdc -mode out_of_context [list [file join $here core_only.xdc]]
    synth_design -mode out_of_context -top [dict get $core top] -part $part
    opt_design
    set reports [file join $design out [dict get $core name]]
    report_area $reports ;# now, in case the placer finds no room
    place_design
    phys_opt_design
    route_design
    catch {read_activity $core $reports}
    report_and_check $reports
    close_project
}
puts "pyrospike: timing is met"
