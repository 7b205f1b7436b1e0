# A listening device without a processor, to out/pyrospike.bit:
#
#   vivado -mode batch -source device.tcl
set here [file dirname [file normalize [info script]]]
source [file join $here common.tcl]
set core [lindex $cores 0]
set reports [file join $design out reports]

create_project -in_memory -part $part
read_verilog [verilog_of $core]
read_xdc [list [file join $here system.xdc]]
synth_design -top [dict get $core top] -part $part
opt_design
report_area $reports ;# now, in case the placer finds no room
place_design
phys_opt_design
route_design
report_and_check $reports
write_bitstream -force [file join $design out pyrospike.bit]
close_project
puts "pyrospike: timing is met, and the bitstream is in [file join $design out]"
