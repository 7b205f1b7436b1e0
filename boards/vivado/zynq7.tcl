# The processing system of Zynq-7000.
set ps {
    ip processing_system7
    preset {make_external "FIXED_IO, DDR" apply_board_preset 1 Master Disable Slave Disable}
    properties {
        PCW_USE_M_AXI_GP0 1 PCW_USE_S_AXI_HP0 0 PCW_EN_CLK0_PORT 1 PCW_EN_RST0_PORT 1
        PCW_USE_FABRIC_INTERRUPT 1 PCW_IRQ_F2P_INTR 1
    }
    frequency PCW_FPGA0_PERIPHERAL_FREQMHZ
    clock FCLK_CLK0
    reset FCLK_RESET0_N
    control M_AXI_GP0
    control_clock M_AXI_GP0_ACLK
    memory S_AXI_HP0
    memory_clock S_AXI_HP0_ACLK
    memory_properties {PCW_USE_S_AXI_HP0 1}
    memory_segment S_AXI_HP0/HP0_DDR_LOWOCM
    interrupts IRQ_F2P
}
