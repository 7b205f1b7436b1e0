/* A stand-in, as xil_io.h is. */
#include <stdint.h>

typedef intptr_t INTPTR;
static inline void Xil_DCacheFlushRange(INTPTR address, uint32_t bytes) {}
static inline void Xil_DCacheInvalidateRange(INTPTR address, uint32_t bytes) {}
