/* The transport of whole samples: AXI DMA in direct-register mode. */
#include <string.h>

#include "registers.h"
#include "transport.h"

#define ERRORS (PYRO_DMA_INTERNAL_ERROR | PYRO_DMA_SLAVE_ERROR | PYRO_DMA_DECODE_ERROR)

static uint32_t get(uint32_t channel, uint32_t offset)
{
    return pyro_port_read(PYRO_DMA, channel + offset);
}

static void set(uint32_t channel, uint32_t offset, uint32_t value)
{
    pyro_port_write(PYRO_DMA, channel + offset, value);
}

/* Waits until both channels show `wanted` under `mask`. It looks once more after the last pause,
 * so a process that was not scheduled for a while does not time out. */
static pyro_status wait_for(uint32_t offset, uint32_t mask, uint32_t wanted, pyro_status late)
{
    for (uint64_t waited = 0;; waited += pyro_port_pause()) {
        const uint32_t send = get(PYRO_DMA_SEND, offset), receive = get(PYRO_DMA_RECEIVE, offset);
        if (offset == PYRO_DMA_STATUS && ((send | receive) & ERRORS)) return PYRO_DMA_FAILED;
        if ((send & mask) == wanted && (receive & mask) == wanted) return PYRO_OK;
        if (waited > PYRO_TIMEOUT_MICROSECONDS) return late;
    }
}

pyro_status pyro_transport_reset(void)
{
    set(PYRO_DMA_SEND, PYRO_DMA_CONTROL, PYRO_DMA_RESET);
    return wait_for(PYRO_DMA_CONTROL, PYRO_DMA_RESET, 0, PYRO_DMA_STUCK);
}

pyro_status pyro_transport_run(void)
{
    if (get(PYRO_DMA_SEND, PYRO_DMA_STATUS) & PYRO_DMA_SCATTER_GATHER) return PYRO_WRONG_DMA;
    set(PYRO_DMA_SEND, PYRO_DMA_CONTROL, PYRO_DMA_RUN);
    set(PYRO_DMA_RECEIVE, PYRO_DMA_CONTROL, PYRO_DMA_RUN);
    /* A halted channel ignores LENGTH. Idle is no use here: it is 0 until a transfer has ended. */
    return wait_for(PYRO_DMA_STATUS, PYRO_DMA_HALTED, 0, PYRO_DMA_STUCK);
}

static void start(uint32_t channel, uint32_t address, uint32_t bytes)
{
    set(channel, PYRO_DMA_ADDRESS, address);
    set(channel, PYRO_DMA_LENGTH, bytes);
}

pyro_status pyro_transport_exchange(const pyro_buffer *buffer, const void *packet,
                                    pyro_answer *answer)
{
    uint8_t *const received = buffer->memory + PYRO_RESULT_OFFSET;
    memcpy(buffer->memory, packet, PYRO_INPUT_BYTES);
    memset(received, 0, sizeof *answer);
    if (!pyro_port_flush()) return PYRO_CACHE_FAILED;
    start(PYRO_DMA_RECEIVE, buffer->address + PYRO_RESULT_OFFSET, sizeof *answer);
    start(PYRO_DMA_SEND, buffer->address, PYRO_INPUT_BYTES);
    const pyro_status status =
        wait_for(PYRO_DMA_STATUS, PYRO_DMA_IDLE, PYRO_DMA_IDLE, PYRO_TIMEOUT);
    if (status != PYRO_OK) return status;
    if (get(PYRO_DMA_RECEIVE, PYRO_DMA_LENGTH) != sizeof *answer) return PYRO_BAD_RESULT;
    if (!pyro_port_invalidate()) return PYRO_CACHE_FAILED;
    memcpy(answer, received, sizeof *answer);
    return PYRO_OK;
}
