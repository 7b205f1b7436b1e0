/* AXI DMA in direct-register mode. Every wait has a timeout. */
#ifndef PYRO_DMA_H
#define PYRO_DMA_H

#include <stdint.h>

#include "status.h"

/* Resets both channels, which drops whatever they hold, and leaves them halted. */
pyro_status pyro_dma_reset(void);

pyro_status pyro_dma_run(void);

/* Sends one packet and receives one, which must fill its buffer exactly. */
pyro_status pyro_dma_exchange(uint32_t from, uint32_t from_bytes, uint32_t to, uint32_t to_bytes);

#endif
