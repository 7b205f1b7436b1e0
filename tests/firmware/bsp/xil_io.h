/* Stands in for the header of Vitis's standalone platform, so that the port can be linked. */
#include <stdint.h>

typedef uintptr_t UINTPTR;
static inline uint32_t Xil_In32(UINTPTR address) { return *(volatile uint32_t *)address; }
static inline void Xil_Out32(UINTPTR address, uint32_t word) { *(volatile uint32_t *)address = word; }
