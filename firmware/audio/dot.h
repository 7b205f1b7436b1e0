#ifndef PYRO_DOT_H
#define PYRO_DOT_H

#include <stddef.h>

#include "frontend.h"

/* `count` is a multiple of PYRO_LANES. A sum for each lane lets a compiler vectorise this without
 * leave to reorder additions. */
static inline float pyro_dot(const float *a, const float *b, size_t count)
{
    float sums[PYRO_LANES] = {0};
    for (const float *const end = a + count; a < end; a += PYRO_LANES, b += PYRO_LANES)
        for (size_t lane = 0; lane < PYRO_LANES; lane++) sums[lane] += a[lane] * b[lane];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

#endif
