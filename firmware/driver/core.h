/* The driver of one core. It is not reentrant. */
#ifndef PYRO_CORE_H
#define PYRO_CORE_H

#include <stddef.h>
#include <stdint.h>

#include "model.h"
#include "status.h"

typedef struct {
    uint32_t valid; /* 0 after any failure or flag; the label is then any alarm class */
    uint32_t label;
    uint32_t flags;
    uint32_t latency_cycles;
    int32_t scores[PYRO_SCORES];
} pyro_result;

/* What a model says of its alarm. A window's lead is its alarm score less the best other. */
typedef struct {
    int32_t margin; /* the alarm wins a window if its lead and this add up to 0 or more */
    int32_t sure;   /* the lead from which a window counts in full */
} pyro_calibration;

/* In the float model's units, an output is its offset plus its step times its score. */
typedef struct {
    float step, offset;
} pyro_scale;

/* For a loadable core: from the next call on, run the model in `words`, a file from `pyrospike
 * pack`. They must stay in memory, as the driver loads them again after any failure. */
void pyro_core_use_image(const uint32_t *words, size_t count);

/* The built model's, or that of the image in use. */
pyro_calibration pyro_core_calibration(void);

#if PYRO_FLOATS
/* The same for the scales, of which there are PYRO_CLASSES. */
const pyro_scale *pyro_core_scales(void);
#endif

/* Opens the port, refuses another model's bitstream, resets the core and any DMA, and tests them
 * on a known vector. `margin` is added to the alarm's score in every later decision. */
pyro_status pyro_core_start(int32_t margin);

/* Classifies a whole sample, of PYRO_PACKET_BYTES. After a failure the next call starts the core
 * again, with the same checks, so a caller recovers by going on.
 *
 * A streaming core gets only what is new, if the sample is the one before it moved on by whole
 * hops. Otherwise it is told of a gap and filled anew. Either way the result is this sample's. */
pyro_status pyro_core_classify(const void *packet, pyro_result *result);

#if PYRO_STREAM
/* For a caller that keeps no window itself: gives the core the next PYRO_INPUT_BYTES of a stream.
 * Results are flagged until PYRO_HOPS_TO_FILL hops have come in a row, with no gap, failure, start
 * or classified sample among them.
 *
 * With PYRO_SEQUENCE a hop is a step, and its result has only PYRO_PACKET_SCORES. After any of
 * those the next step starts a new sequence, from neurons at rest. */
pyro_status pyro_core_feed(const void *hop, pyro_result *result);

/* Call this wherever input was lost or cannot be trusted. */
void pyro_core_gap(void);
#endif

/* Why a result is not to be trusted, or NULL. `result` may be NULL. */
const char *pyro_core_fault(pyro_status status, const pyro_result *result);

#endif
