# Runs a script as `vivado -mode batch -source SCRIPT` would, with stand-ins for Vivado's commands.
# Each call is a line of the file $RECORD, its words apart by tabs. Any other command is an error.
# $BOARDS lists the board parts, which are found only once their folder $BOARDS_FOLDER is among the
# repositories; the Store's is /store. $SETUP and $HOLD are slacks, and $PROGRESS is the run's.
# $LACKS names what this release does not have: xlconcat, ilconcat or xhub.
# Reports are copied from the folder $REPORTS. The placer fails if $PLACER holds its message.
set script [lindex $argv 3]
set argv [lrange $argv 5 end]
set record [open $env(RECORD) w]
fconfigure $record -buffering line -encoding utf-8

proc stand_in {name {body {}}} {
    proc $name args "puts \$::record \[join \[list $name {*}\$args\] \\t\]\n$body"
}
proc write_file {path {text ""}} {
    file mkdir [file dirname $path]
    set file [open $path w]
    puts $file $text
    close $file
}

namespace eval ipx {}
foreach name {
    apply_bd_automation assign_bd_address close_project connect_bd_intf_net connect_bd_net
    create_bd_design current_fileset current_project ipx::associate_bus_interfaces
    ipx::create_xgui_files ipx::current_core ipx::package_project ipx::save_core
    ipx::update_checksums make_wrapper open_run opt_design phys_opt_design route_design
    save_bd_design set_property synth_design update_compile_order update_ip_catalog
    validate_bd_design
} {stand_in $name}
foreach name {
    get_bd_addr_segs get_bd_addr_spaces get_bd_cells get_bd_intf_pins get_bd_pins get_files get_runs
    create_bd_port get_timing_paths
} {stand_in $name {lindex $args end}}
foreach name {add_files read_saif read_verilog read_xdc} {
    stand_in $name {
        foreach path [lindex $args end] {if {![file isfile $path]} {error "no file $path"}}
    }
}
stand_in get_cells {list system_i/pyrospike/inst}
stand_in create_project {set ::project_folder [lindex $args end]}
set parameters(board.repoPaths) [list /from/Vivado_init.tcl]
stand_in get_param {set ::parameters([lindex $args 0])}
stand_in set_param {set ::parameters([lindex $args 0]) [lindex $args 1]}
if {"xhub" ni $env(LACKS)} {
    namespace eval xhub {}
    stand_in xhub::get_xstores {lindex $args end}
}
stand_in get_board_parts {
    if {$::env(BOARDS_FOLDER) ni $::parameters(board.repoPaths)} return
    lsearch -all -inline $::env(BOARDS) [lindex $args end]
}
proc lacks {vlnv} {expr {[lindex [split $vlnv :] 2] in $::env(LACKS)}}
stand_in get_ipdefs {
    if {[lacks [lindex $args end]]} return
    lmap version {3.10 3.9} {string map [list * $version] [lindex $args end]}
}
stand_in create_bd_cell {if {[lacks [lindex $args end-1]]} {error "no IP [lindex $args end-1]"}}
stand_in get_property {
    lassign $args property object
    if {$args eq "LOCAL_ROOT_DIR xilinx_board_store"} {return /store}
    set ::env([expr {$property eq "SLACK" ? [string toupper [string trim $object -]] : $property}])
}
stand_in launch_runs {
    write_file $::project_folder/project.runs/impl_1/system_wrapper.bit
    write_file $::project_folder/project.gen/sources_1/bd/system/hw_handoff/system.hwh
}
stand_in wait_on_run {
    write_file $::project_folder/project.runs/impl_1/runme.log $::env(PLACER)
    if {$::env(PLACER) ne ""} {
        set ::env(PROGRESS) 40%
        error "Failed runs(s) : 'impl_1'"
    }
}
stand_in place_design {
    write_file vivado.log $::env(PLACER)
    if {$::env(PLACER) ne ""} {error $::env(PLACER)}
}
foreach name {write_bitstream write_hw_platform} {stand_in $name {write_file [lindex $args end]}}
foreach name {report_power report_timing_summary report_utilization} {
    stand_in $name {
        file copy -force $::env(REPORTS)/[file tail [lindex $args end]] [lindex $args end]
    }
}
source $script
