/* Divides the sample rate by PYRO_DECIMATION. Output n is centred on input n * PYRO_DECIMATION. */
#ifndef PYRO_DECIMATOR_H
#define PYRO_DECIMATOR_H

#include <stddef.h>

#include "frontend.h"

#define PYRO_BLOCK_SAMPLES 384

typedef struct {
    float samples[PYRO_TAPS + PYRO_BLOCK_SAMPLES];
    size_t filled;
} pyro_decimator;

void pyro_decimator_init(pyro_decimator *decimator);

/* Replaces up to PYRO_BLOCK_SAMPLES `samples` by the outputs that they complete, and counts those.
 * PYRO_TAP_REACH zeros bring out the last. */
size_t pyro_decimate(pyro_decimator *decimator, float *samples, size_t count);

#endif
