/* The transport of a streaming core: a word at a time, through its register DATA. */
#include <string.h>

#include "registers.h"
#include "transport.h"

#define WORD_BYTES sizeof(uint32_t)
#define FULL PYRO_STATUS_FULL_MASK
#define WAITING PYRO_STATUS_WAITING_MASK

/* It looks once more after the last pause, so a process that was not scheduled for a while does
 * not time out. */
static int status_becomes(uint32_t mask, uint32_t wanted)
{
    for (uint64_t waited = 0;; waited += pyro_port_pause()) {
        if ((pyro_port_read(PYRO_CORE, PYRO_REG_STATUS) & mask) == wanted) return 1;
        if (waited > PYRO_TIMEOUT_MICROSECONDS) return 0;
    }
}

pyro_status pyro_transport_reset(void) { return PYRO_OK; }

pyro_status pyro_transport_run(void) { return PYRO_OK; }

pyro_status pyro_transport_exchange(const pyro_buffer *buffer, const void *packet,
                                    pyro_answer *answer)
{
    uint32_t word;
    (void)buffer;
    for (size_t at = 0; at < PYRO_INPUT_BYTES; at += WORD_BYTES) {
        if (!status_becomes(FULL, 0)) return PYRO_TIMEOUT;
        memcpy(&word, (const uint8_t *)packet + at, WORD_BYTES);
        pyro_port_write(PYRO_CORE, PYRO_REG_DATA, word);
    }
    for (size_t at = 0; at < sizeof *answer; at += WORD_BYTES) {
        if (!status_becomes(WAITING, WAITING)) return PYRO_TIMEOUT;
        word = pyro_port_read(PYRO_CORE, PYRO_REG_DATA);
        memcpy((uint8_t *)answer + at, &word, WORD_BYTES);
    }
    /* The core counts the words itself, so one too many has started another packet. */
    const uint32_t at_work = PYRO_STATUS_BUSY_MASK | FULL;
    return pyro_port_read(PYRO_CORE, PYRO_REG_STATUS) & at_work ? PYRO_FRAMING : PYRO_OK;
}
