/* What the driver needs from a platform. A program links exactly one port.
 * A streaming core (PYRO_STREAM) has no DMA, so its port gives no buffer and minds no cache. */
#ifndef PYRO_PORT_H
#define PYRO_PORT_H

#include <stdint.h>

typedef enum { PYRO_CORE, PYRO_DMA } pyro_device;

/* PYRO_BUFFER_BYTES of contiguous memory that start on a cache line. */
typedef struct {
    uint8_t *memory;
    uint32_t address; /* as the DMA sees it */
} pyro_buffer;

/* Returns NULL, or what went wrong and how to cure it. */
const char *pyro_port_open(pyro_buffer *buffer);

uint32_t pyro_port_read(pyro_device device, uint32_t offset);
void pyro_port_write(pyro_device device, uint32_t offset, uint32_t value);

/* The DMA does not see the processor's cache. Both act on the whole buffer, and return 0 if they
 * failed. */
int pyro_port_flush(void);
int pyro_port_invalidate(void);

/* Waits a moment, or until the core interrupts. Returns the microseconds gone, at least 1. */
uint32_t pyro_port_pause(void);

#endif
