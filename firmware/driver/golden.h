/* Synthetic packets with the integer model's results. The first is the start-up self-test. */
#ifndef PYRO_GOLDEN_H
#define PYRO_GOLDEN_H

#include <stddef.h>

#include "core.h"

typedef struct {
    uint32_t label, flags;
    int32_t scores[PYRO_SCORES];
    uint32_t packet[PYRO_PACKET_BYTES / sizeof(uint32_t)];
} pyro_vector;

extern const pyro_vector pyro_golden[PYRO_GOLDEN_VECTORS];

/* The results are those for a margin of 0. */
int pyro_golden_matches(size_t vector, const pyro_result *result);

#endif
