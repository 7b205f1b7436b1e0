# Packages a core as IP in `repository`, and returns its VLNV.
proc package_core {core repository} {
    set name [dict get $core name]
    create_project -force -part $::part package [file join $::work package_$name]
    add_files -norecurse [verilog_of $core]
    set_property top [dict get $core top] [current_fileset]
    update_compile_order -fileset sources_1
    ipx::package_project -force -import_files -root_dir [file join $repository $name] \
        -vendor pyrospike -library user -taxonomy /UserIP
    set ip [ipx::current_core]
    set_property -dict [list name $name display_name $name version 1.0] $ip
    # The clock is whatever the PLL makes of the request, such as 99.999 MHz.
    set_property ipi_drc {ignore_freq_hz true} $ip
    # A listening device has pins in place of the streams.
    foreach bus [expr {[dict exists $core pins] ? {s_axi} : {s_axi s_axis m_axis}}] {
        ipx::associate_bus_interfaces -busif $bus -clock aclk $ip
    }
    ipx::create_xgui_files $ip
    ipx::update_checksums $ip
    ipx::save_core $ip
    close_project
    return pyrospike:user:$name:1.0
}
