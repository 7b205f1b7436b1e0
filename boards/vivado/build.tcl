# The whole design, to out/pyrospike.bit and .hwh, and out/vitis/pyrospike.xsa:
#
#   vivado -mode batch -source build.tcl [-tclargs FOLDER_OF_BOARD_FILES]
set here [file dirname [file normalize [info script]]]
foreach script {common package_ip block_design} {source [file join $here $script.tcl]}
set work [file join $here work]
set out [file join $design out]

# In batch mode Vivado does not look among the boards that its own Store has installed.
proc add_board_folders {given} {
    set folders {}
    foreach folder $given {
        if {![file isdirectory $folder]} {error "$folder is no folder of board files."}
        lappend folders [file normalize $folder]
    }
    lappend folders {*}[get_param board.repoPaths]
    # Older releases have no Store.
    catch {lappend folders [get_property LOCAL_ROOT_DIR [xhub::get_xstores xilinx_board_store]]}
    set_param board.repoPaths $folders
}

proc find_board_part {} {
    foreach name $::vivado_boards {
        set found [get_board_parts -quiet -latest_file_version $name:*]
        if {[llength $found]} {return [lindex $found 0]}
    }
    if {[llength $::vivado_boards] || ![dict size $::processing_system]} {
        error "Vivado has no board files for $::title, so the memory's settings are unknown.\
            Install them from Vivado's Store, or give their folder: with --board-files to\
            pyrospike synth, or with -tclargs to Vivado. A board's TOML file names them in\
            vivado_boards, or holds the settings in processing_system."
    }
}

add_board_folders [expr {[info exists argv] ? $argv : {}}]
set board_part [find_board_part]

set repository [file join $work ip]
set vlnvs {}
foreach core $cores {lappend vlnvs [package_core $core $repository]}

set project [file join $work project]
create_project -force -part $part project $project
if {$board_part ne ""} {set_property board_part $board_part [current_project]}
set_property ip_repo_paths [list $repository] [current_project]
update_ip_catalog
make_block_design system $cores $vlnvs
make_wrapper -files [get_files system.bd] -top -import
set_property top system_wrapper [current_fileset]
add_files -fileset constrs_1 -norecurse [list [file join $here system.xdc]]
update_compile_order -fileset sources_1

set_property strategy Performance_ExplorePostRoutePhysOpt [get_runs impl_1]
launch_runs impl_1 -to_step write_bitstream -jobs 4
catch {wait_on_run impl_1} ;# some releases make a failed run an error here
set reports [file join $out reports]
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
    # The counts after synthesis and the placer's log show whether room was lacking.
    catch {
        open_run synth_1
        report_area $reports
        file copy -force [file join $project project.runs impl_1 runme.log] \
            [file join $reports implementation.log]
    }
    error "Synthesis or implementation failed. See the logs in $project."
}
open_run impl_1
foreach core $cores {catch {read_activity $core $reports 1}}
report_and_check $reports

# The hand-off is under project.gen, or under project.srcs before Vivado 2020.2.
set handoff [glob -directory $project project.{gen,srcs}/sources_1/bd/system/hw_handoff/system.hwh]
file copy -force [lindex $handoff 0] [file join $out pyrospike.hwh]
file copy -force [file join $project project.runs impl_1 system_wrapper.bit] \
    [file join $out pyrospike.bit]
# PYNQ cannot load a bitstream that has an .xsa of the same name beside it.
file delete [file join $out pyrospike.xsa]
file mkdir [file join $out vitis]
write_hw_platform -fixed -include_bit -force [file join $out vitis pyrospike.xsa]
close_project
puts "pyrospike: timing is met, and the bitstream is in $out"
