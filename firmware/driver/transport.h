/* How packets reach the core: through a DMA (dma.c), or through a streaming core's register DATA
 * (data.c). A core's firmware holds one of the two. Every wait has a timeout. */
#ifndef PYRO_TRANSPORT_H
#define PYRO_TRANSPORT_H

#include <stdint.h>

#include "model.h"
#include "port.h"
#include "status.h"

typedef struct {
    uint32_t header;
    int32_t scores[PYRO_PACKET_SCORES];
} pyro_answer;

/* Drops whatever is under way outside the core, and stays halted. */
pyro_status pyro_transport_reset(void);

pyro_status pyro_transport_run(void);

/* Sends the PYRO_INPUT_BYTES of `packet`, and receives the answer. `buffer` is the port's. */
pyro_status pyro_transport_exchange(const pyro_buffer *buffer, const void *packet,
                                    pyro_answer *answer);

#endif
