#include "decimator.h"

#include <string.h>

#include "dot.h"

void pyro_decimator_init(pyro_decimator *decimator)
{
    memset(decimator, 0, sizeof *decimator);
    decimator->filled = PYRO_TAPS - PYRO_TAP_REACH - 1;
}

size_t pyro_decimate(pyro_decimator *decimator, float *samples, size_t count)
{
    float *const held = decimator->samples;
    size_t used = 0, made = 0;
    memcpy(held + decimator->filled, samples, count * sizeof *samples);
    decimator->filled += count;
    for (; used + PYRO_TAPS <= decimator->filled; used += PYRO_DECIMATION)
        samples[made++] = pyro_dot(pyro_taps, held + used, PYRO_TAPS);
    decimator->filled -= used;
    memmove(held, held + used, decimator->filled * sizeof *held);
    return made;
}
