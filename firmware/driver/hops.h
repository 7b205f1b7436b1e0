/* Cuts a sample into the hops that fill a streaming core's window with it, and finds those that the
 * core has already had. It compares the input itself, so no caller can get the overlap wrong. */
#ifndef PYRO_HOPS_H
#define PYRO_HOPS_H

#include <stddef.h>

/* Returns how many of the sample's first hops were the last ones of the sample before. That is
 * less than PYRO_HOPS_TO_FILL, so that the core must always answer anew. */
size_t pyro_hops_cut(const void *sample);

/* One of the PYRO_HOPS_TO_FILL hops of the sample that was cut last. */
const void *pyro_hop(size_t number);

#endif
