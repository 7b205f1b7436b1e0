#include "hops.h"

#include <stdint.h>
#include <string.h>

#include "model.h"

/* Filler that reaches no score, then the sample as far as the window reaches. */
static uint8_t hops[PYRO_HOPS_TO_FILL * PYRO_INPUT_BYTES];
static uint8_t *const window = hops + sizeof hops - PYRO_REACH_BYTES;

static size_t hops_shared_with(const void *sample)
{
    if (PYRO_REACH_BYTES > PYRO_PACKET_BYTES) return 0; /* the last hop ends in filler too */
    for (size_t fresh = 1; fresh < PYRO_HOPS_TO_FILL; fresh++) {
        const size_t shift = fresh * PYRO_INPUT_BYTES;
        if (!memcmp(sample, window + shift, PYRO_REACH_BYTES - shift))
            return PYRO_HOPS_TO_FILL - fresh;
    }
    return 0;
}

size_t pyro_hops_cut(const void *sample)
{
    const size_t shared = hops_shared_with(sample);
    const int ends_in_filler = PYRO_REACH_BYTES > PYRO_PACKET_BYTES;
    memcpy(window, sample, ends_in_filler ? PYRO_PACKET_BYTES : PYRO_REACH_BYTES);
    return shared;
}

const void *pyro_hop(size_t number) { return hops + number * PYRO_INPUT_BYTES; }
