#include "dma.h"

#include "model.h"
#include "port.h"
#include "registers.h"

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

pyro_status pyro_dma_reset(void)
{
    set(PYRO_DMA_SEND, PYRO_DMA_CONTROL, PYRO_DMA_RESET);
    return wait_for(PYRO_DMA_CONTROL, PYRO_DMA_RESET, 0, PYRO_DMA_STUCK);
}

pyro_status pyro_dma_run(void)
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

pyro_status pyro_dma_exchange(uint32_t from, uint32_t from_bytes, uint32_t to, uint32_t to_bytes)
{
    start(PYRO_DMA_RECEIVE, to, to_bytes);
    start(PYRO_DMA_SEND, from, from_bytes);
    const pyro_status status =
        wait_for(PYRO_DMA_STATUS, PYRO_DMA_IDLE, PYRO_DMA_IDLE, PYRO_TIMEOUT);
    if (status != PYRO_OK) return status;
    return get(PYRO_DMA_RECEIVE, PYRO_DMA_LENGTH) == to_bytes ? PYRO_OK : PYRO_BAD_RESULT;
}
