# What both flows share. settings.tcl holds everything that depends on the board or the models.
source [file join $here settings.tcl]
set design [file dirname $here]

# The `synthesis_sources` of the core's design.json. Vivado may lack a JSON parser.
proc verilog_of {core} {
    set folder [file join $::design [dict get $core folder]]
    set file [open [file join $folder design.json]]
    set manifest [read $file]
    close $file
    if {![regexp {"synthesis_sources":\s*\[([^\]]*)\]} $manifest -> listed]} {
        error "$folder/design.json lists no synthesis_sources. Build the design again."
    }
    set paths {}
    foreach {- name} [regexp -all -inline {"([^"]+)"} $listed] {
        lappend paths [file join $folder $name]
    }
    return $paths
}

proc report_area {folder} {
    file mkdir $folder
    report_utilization -file [file join $folder utilization.txt]
    report_utilization -hierarchical -file [file join $folder hierarchy.txt]
}

# Gives the power estimate what `verify --activity` recorded, if it did. The file's root is the core,
# so a copy gets the levels that lie above the core in a whole design.
proc read_activity {core folder {within_system 0}} {
    set recorded [file join $::design [dict get $core folder] report activity.saif]
    if {![file exists $recorded]} return
    set levels bench
    if {$within_system} {
        set top [dict get $core top]
        set cell [get_cells -hierarchical -filter "REF_NAME == $top || ORIG_REF_NAME == $top"]
        lappend levels {*}[split [lindex $cell 0] /]
    }
    set file [open $recorded]
    regsub {\(INSTANCE \w+} [read $file] "(INSTANCE [join $levels { (INSTANCE }]" text
    close $file
    file mkdir $folder
    set copy [file join $folder [dict get $core name].saif]
    set file [open $copy w]
    puts $file $text[string repeat ")" [expr {[llength $levels] - 1}]]
    close $file
    if {[catch {read_saif -strip_path bench $copy} cause]} {
        puts "pyrospike: $recorded was not used: $cause"
    }
}

# Vivado writes a bitstream even when timing is not met, so this check is ours to make.
proc report_and_check {folder} {
    report_area $folder
    # An estimate that fails must not cost the bitstream.
    catch {report_power -file [file join $folder power.txt]}
    report_timing_summary -file [file join $folder timing.txt]
    set slacks {}
    foreach check {setup hold} {
        set path [get_timing_paths -max_paths 1 -nworst 1 -$check]
        set slack [expr {[llength $path] ? [get_property SLACK $path] : ""}]
        if {![string is double -strict $slack]} {
            error "No path has a $check constraint. See $folder."
        }
        lappend slacks $check $slack
    }
    set file [open [file join $folder slack.txt] w]
    puts $file $slacks
    close $file
    foreach {check slack} $slacks {
        if {$slack < 0} {
            error "Timing is not met: the $check slack is $slack ns at $::clock_mhz MHz.\
                A lower --clock cures a setup slack. See $folder."
        }
    }
}
