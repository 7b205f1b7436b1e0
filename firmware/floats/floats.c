#include "floats.h"

#include <math.h>
#include <string.h>

/* The code of one float. It sets `fault` if the code says something else than the float does. */
static uint32_t code_of(float value, const char **fault)
{
    if (!isfinite(value)) {
        *fault = "the input holds NaN or infinity";
        return 0;
    }
    if (value < PYRO_LOWEST_INPUT || value > PYRO_HIGHEST_INPUT)
        *fault = "the input has values far outside the quantized range";
    else if (PYRO_WHOLE_INPUT && value != rintf(value))
        *fault = "the input has fractions, and the model was quantized for whole numbers";
    const float nearest = rintf((value - (float)PYRO_INPUT_OFFSET) / (float)PYRO_INPUT_STEP);
    const float code = fminf(fmaxf(nearest, PYRO_LOWEST_CODE), PYRO_HIGHEST_CODE);
    return (uint32_t)(int32_t)code & ((1u << PYRO_CODE_BITS) - 1);
}

static const char *encode(const float *x, size_t steps, uint32_t *packet)
{
    const char *fault = NULL;
    for (size_t place = 0; place < PYRO_STEP_WORDS; place++)
        for (size_t step = 0; step < steps; step++) {
            uint32_t word = 0;
            for (size_t field = 0; field < PYRO_WORD_CODES; field++) {
                const int32_t index = pyro_input_order[place][field];
                if (index < 0) continue;
                const float value = x[step * PYRO_STEP_FLOATS + (size_t)index];
                word |= code_of(value, &fault) << field * PYRO_CODE_BITS;
            }
            *packet++ = word;
        }
    return fault;
}

const char *pyro_encode(const float *x, uint32_t *packet)
{
    return encode(x, PYRO_SAMPLE_STEPS, packet);
}

static void decode(const pyro_result *result, size_t count, pyro_output *output)
{
    const pyro_scale *const scales = pyro_core_scales();
    for (size_t at = 0; at < count; at++) {
        const pyro_scale scale = scales[at % PYRO_CLASSES];
        output->values[at] = (float)(scale.offset + (double)scale.step * result->scores[at]);
    }
    output->label = result->label;
#if PYRO_LABEL_FROM_SCORES
    const int32_t *const last = result->scores + count - PYRO_CLASSES;
    for (uint32_t label = 0; label < PYRO_CLASSES; label++)
        if (last[label] > last[output->label]) output->label = label;
#endif
}

void pyro_decode(const pyro_result *result, pyro_output *output)
{
    decode(result, PYRO_SCORES, output);
}

static const char *conclude(const char *misfit, pyro_status status, const pyro_result *result,
                            size_t count, pyro_output *output)
{
    decode(result, count, output);
    if (PYRO_DETECTOR && misfit) output->label = PYRO_ALARM_CLASS;
    if (status == PYRO_OK && misfit) return misfit;
    for (size_t at = 0; status != PYRO_OK && at < count; at++) output->values[at] = NAN;
    return pyro_core_fault(status, result);
}

const char *pyro_run(const float *x, pyro_output *output)
{
    static uint32_t packet[PYRO_PACKET_BYTES / sizeof(uint32_t)];
    static pyro_result result;
    const char *const misfit = pyro_encode(x, packet);
    return conclude(misfit, pyro_core_classify(packet, &result), &result, PYRO_SCORES, output);
}

#if PYRO_SEQUENCE
const char *pyro_step(const float *x, pyro_output *output)
{
    static uint32_t packet[PYRO_STEP_WORDS];
    static pyro_result result;
    const char *const misfit = encode(x, 1, packet);
    const pyro_status status = pyro_core_feed(packet, &result);
    if (misfit) pyro_core_gap(); /* the neurons have taken in something else than x */
    return conclude(misfit, status, &result, PYRO_PACKET_SCORES, output);
}
#endif
