/* Running the model on floats: its input as it was trained, and its outputs in its own units.
 * Call pyro_core_start(0) first. Each function returns NULL, or why the result is not valid. */
#ifndef PYRO_FLOATS_H
#define PYRO_FLOATS_H

#include "core.h"
#include "scales.h"

typedef struct {
    uint32_t label; /* of class scores: the decision, at the last step if there are several */
    float values[PYRO_SCORES]; /* by step, then by output; NaN if the core gave none */
} pyro_output;

/* Runs one sample: PYRO_SAMPLE_STEPS times PYRO_STEP_FLOATS floats, a step at a time, each in the
 * order of the source's own tensor. */
const char *pyro_run(const float *x, pyro_output *output);

#if PYRO_SEQUENCE
/* Gives the core the next PYRO_STEP_FLOATS floats of a sequence, and sets the first PYRO_CLASSES
 * values. The first step starts from neurons at rest, as does the next after pyro_core_gap(),
 * pyro_run(), a failure or an input that the codes cannot hold. */
const char *pyro_step(const float *x, pyro_output *output);
#endif

/* The two halves of pyro_run, for a transport of your own. A packet has PYRO_PACKET_BYTES. */
const char *pyro_encode(const float *x, uint32_t *packet);
void pyro_decode(const pyro_result *result, pyro_output *output);

#endif
