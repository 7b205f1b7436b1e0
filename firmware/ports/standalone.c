/* The port for Vitis's standalone platform, where addresses are physical. It polls, and counts time
 * by sleeping, because the timer's header differs between releases. */
#include <stddef.h>

#include "sleep.h"
#include "xil_cache.h"
#include "xil_io.h"

#include "model.h"
#include "port.h"

#define PAUSE_MICROSECONDS 5

#if PYRO_STREAM
static const UINTPTR bases[] = {[PYRO_CORE] = PYRO_CORE_BASE};

const char *pyro_port_open(pyro_buffer *buffer)
{
    (void)buffer;
    return NULL;
}
#else
static uint8_t memory[PYRO_BUFFER_BYTES] __attribute__((aligned(PYRO_CACHE_LINE_BYTES)));
static const UINTPTR bases[] = {[PYRO_CORE] = PYRO_CORE_BASE, [PYRO_DMA] = PYRO_DMA_BASE};

const char *pyro_port_open(pyro_buffer *buffer)
{
    *buffer = (pyro_buffer){memory, (uint32_t)(UINTPTR)memory};
    return buffer->address == (UINTPTR)memory ? NULL : "link the program into DDR below 4 GiB";
}

int pyro_port_flush(void)
{
    Xil_DCacheFlushRange((INTPTR)memory, sizeof memory);
    return 1;
}

int pyro_port_invalidate(void)
{
    Xil_DCacheInvalidateRange((INTPTR)memory, sizeof memory);
    return 1;
}
#endif

uint32_t pyro_port_read(pyro_device device, uint32_t offset)
{
    return Xil_In32(bases[device] + offset);
}

void pyro_port_write(pyro_device device, uint32_t offset, uint32_t value)
{
    Xil_Out32(bases[device] + offset, value);
}

uint32_t pyro_port_pause(void)
{
    usleep(PAUSE_MICROSECONDS);
    return PAUSE_MICROSECONDS;
}
