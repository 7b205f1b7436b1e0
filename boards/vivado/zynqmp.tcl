# The processing system of Zynq UltraScale+. S_AXI_GP2 is the port called HP0. The other master
# ports are turned off, as their clocks would be left open.
set ps {
    ip zynq_ultra_ps_e
    preset {apply_board_preset 1}
    properties {
        PSU__USE__M_AXI_GP0 1 PSU__USE__M_AXI_GP1 0 PSU__USE__M_AXI_GP2 0 PSU__USE__S_AXI_GP2 0
        PSU__MAXIGP0__DATA_WIDTH 128 PSU__FPGA_PL0_ENABLE 1 PSU__USE__IRQ0 1
    }
    frequency PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ
    clock pl_clk0
    reset pl_resetn0
    control M_AXI_HPM0_FPD
    control_clock maxihpm0_fpd_aclk
    memory S_AXI_HP0_FPD
    memory_clock saxihp0_fpd_aclk
    memory_properties {PSU__USE__S_AXI_GP2 1 PSU__SAXIGP2__DATA_WIDTH 128}
    memory_segment SAXIGP2/HP0_DDR_LOW
    interrupts pl_ps_irq0
}
