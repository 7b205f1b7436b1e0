#include "core.h"

#include <stddef.h>
#include <string.h>

#include "golden.h"
#include "port.h"
#include "registers.h"
#include "transport.h"
#if PYRO_STREAM && !PYRO_SEQUENCE
#include "hops.h"
#endif

#define FIELD(word, name) (((word) & name##_MASK) >> name##_SHIFT)
/* An image ends with the model hash, the CRC, and words for the driver alone: the self-test's
 * label, flags and scores; any scales and the calibration; and the complement of their sum. */
#define CALIBRATION_WORDS 3
#define SCALE_WORDS (PYRO_FLOATS ? 2 * PYRO_CLASSES : 0)
#define DRIVER_WORDS (2 + PYRO_SCORES + SCALE_WORDS + CALIBRATION_WORDS)
#define HASH_FROM_END (3 + DRIVER_WORDS)
/* Where a fault of the transport may lie. */
#if PYRO_STREAM
#define INPUT_PATH "the register bus"
#define RESULT_PATH "the register bus, and what resets the core"
#else
#define INPUT_PATH "the DMA's settings"
#define RESULT_PATH "the memory port"
#endif

typedef pyro_status operation(const void *input, pyro_result *result);

static pyro_buffer buffer;
static const char *port_failure = "the driver was not started";
static int ready;
static int32_t decision_margin;
static uint32_t sequence;
static const uint32_t *image;
static size_t image_words;

static uint32_t get(uint32_t offset) { return pyro_port_read(PYRO_CORE, offset); }

static void set(uint32_t offset, uint32_t value) { pyro_port_write(PYRO_CORE, offset, value); }

static int holds(uint64_t hash)
{
    return (get(PYRO_REG_STATUS) & PYRO_STATUS_LOADED_MASK) &&
           hash == ((uint64_t)get(PYRO_REG_HASH_HIGH) << 32 | get(PYRO_REG_HASH_LOW));
}

static pyro_status load(void)
{
    const uint32_t words = get(PYRO_REG_IMAGE_WORDS);
    if (!words || image_words != (size_t)words + DRIVER_WORDS) return PYRO_BAD_IMAGE;
    uint32_t sum = 0;
    for (size_t at = image_words - SCALE_WORDS - CALIBRATION_WORDS; at < image_words; at++)
        sum += image[at];
    if (sum != UINT32_MAX) return PYRO_BAD_IMAGE;
    const uint32_t *const halves = image + image_words - HASH_FROM_END;
    const uint64_t hash = (uint64_t)halves[1] << 32 | halves[0];
    if (ready && holds(hash)) return PYRO_OK;
    ready = 0;
    set(PYRO_REG_CONTROL, PYRO_CONTROL_LOAD_MASK);
    for (uint32_t at = 0; at < words; at++) set(PYRO_REG_IMAGE, image[at]);
    (void)get(PYRO_REG_STATUS); /* the last write must land, and the core check the CRC */
    return holds(hash) ? PYRO_OK : PYRO_BAD_IMAGE;
}

static int passes_self_test(const pyro_result *result)
{
    if (!image) return pyro_golden_matches(0, result);
    const uint32_t *const answer = image + image_words - DRIVER_WORDS;
    return result->label == answer[0] && result->flags == answer[1] &&
           !memcmp(result->scores, answer + 2, sizeof result->scores);
}

static pyro_status identify(void)
{
    if (port_failure) return PYRO_NO_PORT;
    if (get(PYRO_REG_ID) != PYRO_MAGIC) return PYRO_NO_CORE;
    /* A model has the same hash in a streaming core as in one for whole samples. */
    if (get(PYRO_REG_INPUT_WORDS) != PYRO_INPUT_BYTES / sizeof(uint32_t)) return PYRO_WRONG_MODEL;
    if (image) return load();
    return holds(PYRO_MODEL_HASH) ? PYRO_OK : PYRO_WRONG_MODEL;
}

/* The first reset of a DMA stops it feeding the core; if it hangs on a stalled stream, the
 * core's reset frees it. The second drops the beats that it swallowed from the core meanwhile. */
static pyro_status reset(void)
{
    (void)pyro_transport_reset();
    set(PYRO_REG_CONTROL, PYRO_CONTROL_RESET_MASK);
    (void)get(PYRO_REG_STATUS); /* the write is posted, and must land first */
    sequence = 0;
    return pyro_transport_reset();
}

static pyro_status exchange(const void *packet, pyro_result *result)
{
    pyro_answer answer;
    const pyro_status status = pyro_transport_exchange(&buffer, packet, &answer);
    set(PYRO_REG_IRQ_STATUS, UINT32_MAX);
    if (status != PYRO_OK) return status;

    const uint32_t header = answer.header;
    memcpy(result->scores, answer.scores, sizeof answer.scores);
    result->valid = FIELD(header, PYRO_RESULT_VALID);
    result->label = FIELD(header, PYRO_RESULT_LABEL_HIGH) << 8 | FIELD(header, PYRO_RESULT_LABEL);
    result->flags = FIELD(header, PYRO_RESULT_FLAGS);
    /* The register holds a copy that did not go through the transport. */
    const uint32_t expected = sequence++ << PYRO_RESULT_SEQUENCE_SHIFT;
    if (header != get(PYRO_REG_RESULT) || ((header ^ expected) & PYRO_RESULT_SEQUENCE_MASK) ||
        result->label >= PYRO_CLASSES || result->valid != !result->flags)
        return PYRO_BAD_RESULT;
    if (result->flags & (PYRO_ERRORS_SHORT_PACKET_MASK | PYRO_ERRORS_LONG_PACKET_MASK))
        return PYRO_FRAMING;
    return PYRO_OK;
}

#if PYRO_STREAM
/* What the core holds: nothing that may be built on, a sample, or the caller's hops. */
static enum { NOTHING, SAMPLE, HOPS } contents;
#endif

#if PYRO_SEQUENCE
/* A core that is still busy got a word too many, and would answer a step late from then on. */
static pyro_status send_step(const void *step, pyro_result *result)
{
    const pyro_status status = exchange(step, result);
    if (status != PYRO_OK) return status;
    if (get(PYRO_REG_STATUS) & PYRO_STATUS_BUSY_MASK) return PYRO_FRAMING;
    return result->flags & PYRO_ERRORS_NOT_FILLED_MASK ? PYRO_LOST_WINDOW : PYRO_OK;
}

static pyro_status send_next_hop(const void *step, pyro_result *result)
{
    const pyro_status status = contents == HOPS ? PYRO_OK : reset();
    contents = HOPS;
    return status == PYRO_OK ? send_step(step, result) : status;
}

/* In a sample's packet, steps are the inner loop. */
static pyro_status send_sample(const void *sample, pyro_result *result)
{
    static uint32_t step[PYRO_INPUT_BYTES / sizeof(uint32_t)];
    static int32_t scores[PYRO_SCORES];
    const uint8_t *const bytes = sample;
    pyro_status status = reset();
    contents = SAMPLE;
    for (size_t at = 0; status == PYRO_OK && at < PYRO_HOPS_TO_FILL; at++) {
        for (size_t word = 0; word < sizeof step / sizeof *step; word++)
            memcpy(&step[word], bytes + (word * PYRO_HOPS_TO_FILL + at) * sizeof *step, sizeof *step);
        status = send_step(step, result);
        const size_t place = at * PYRO_PACKET_SCORES % PYRO_SCORES;
        memcpy(scores + place, result->scores, PYRO_PACKET_SCORES * sizeof *scores);
    }
    memcpy(result->scores, scores, sizeof scores);
    return status;
}
#elif PYRO_STREAM
static size_t hops_missing;

static void tell_of_gap(void)
{
    set(PYRO_REG_CONTROL, PYRO_CONTROL_GAP_MASK);
    hops_missing = PYRO_HOPS_TO_FILL;
}

/* The driver counts too, so it sees a core that was reset behind its back, or missed a gap. */
static pyro_status send_hop(const void *hop, pyro_result *result)
{
    const pyro_status status = exchange(hop, result);
    if (status != PYRO_OK) return status;
    if (hops_missing) hops_missing--;
    const int filling = (result->flags & PYRO_ERRORS_NOT_FILLED_MASK) != 0;
    return filling == (hops_missing != 0) ? PYRO_OK : PYRO_LOST_WINDOW;
}

static pyro_status send_next_hop(const void *hop, pyro_result *result)
{
    if (contents != HOPS) tell_of_gap();
    contents = HOPS;
    return send_hop(hop, result);
}

static pyro_status send_sample(const void *sample, pyro_result *result)
{
    const size_t shared = pyro_hops_cut(sample);
    size_t next = contents == SAMPLE && ready ? shared : 0;
    if (!next) tell_of_gap();
    contents = SAMPLE;
    pyro_status status = PYRO_OK;
    while (status == PYRO_OK && next < PYRO_HOPS_TO_FILL)
        status = send_hop(pyro_hop(next++), result);
    return status;
}
#else
static operation *const send_sample = exchange;
#endif

static pyro_status timed(operation *send, const void *input, pyro_result *result)
{
    const pyro_status status = send(input, result);
    result->latency_cycles = get(PYRO_REG_LATENCY);
    return status;
}

static pyro_status prepare(void)
{
    pyro_result result;
    pyro_status status;
    if ((status = reset()) || (status = pyro_transport_run())) return status;
    set(PYRO_REG_IRQ_ENABLE, PYRO_IRQ_ENABLE_RESULT_MASK);
    set(PYRO_REG_MARGIN, 0);
    if ((status = timed(send_sample, pyro_golden[0].packet, &result))) return status;
    if (!passes_self_test(&result)) return PYRO_SELF_TEST;
    set(PYRO_REG_MARGIN, (uint32_t)decision_margin);
    return PYRO_OK;
}

/* The identity is checked every time, because the fabric can be loaded anew at any time. */
static pyro_status run(operation *send, const void *input, pyro_result *result)
{
    pyro_status status = identify();
    if (status == PYRO_OK) {
        if (!ready) status = prepare();
        ready = status == PYRO_OK;
        if (ready && send) status = timed(send, input, result);
        /* No transfer may be left to write to the buffer later. */
        if (status != PYRO_OK) (void)reset();
    }
    ready = status == PYRO_OK;
    if (!ready && result) *result = (pyro_result){.label = PYRO_ALARM_CLASS};
    return status;
}

void pyro_core_use_image(const uint32_t *words, size_t count)
{
    image = words;
    image_words = count;
    ready = 0;
}

pyro_calibration pyro_core_calibration(void)
{
    pyro_calibration calibration = {PYRO_MODEL_MARGIN, PYRO_MODEL_SURE};
    if (image && image_words >= CALIBRATION_WORDS)
        memcpy(&calibration, image + image_words - CALIBRATION_WORDS, sizeof calibration);
    return calibration;
}

#if PYRO_FLOATS
const pyro_scale *pyro_core_scales(void)
{
    static const pyro_scale built[] = PYRO_MODEL_SCALES;
    static pyro_scale loaded[PYRO_CLASSES];
    if (!image || image_words < DRIVER_WORDS) return built;
    memcpy(loaded, image + image_words - CALIBRATION_WORDS - SCALE_WORDS, sizeof loaded);
    return loaded;
}
#endif

pyro_status pyro_core_start(int32_t margin)
{
    if (port_failure) port_failure = pyro_port_open(&buffer);
    decision_margin = margin;
    ready = 0;
    return run(NULL, NULL, NULL);
}

pyro_status pyro_core_classify(const void *packet, pyro_result *result)
{
    return run(send_sample, packet, result);
}

#if PYRO_STREAM
pyro_status pyro_core_feed(const void *hop, pyro_result *result)
{
    return run(send_next_hop, hop, result);
}

void pyro_core_gap(void) { contents = NOTHING; }
#endif

const char *pyro_core_fault(pyro_status status, const pyro_result *result)
{
    static const char *const flags[] = PYRO_FLAG_TEXTS;
    switch (status) {
    case PYRO_OK: break;
    case PYRO_NO_PORT: return port_failure;
    case PYRO_NO_CORE:
        return "no core of this version is at the address: load the bitstream, which must be one "
               "without a microphone";
    case PYRO_WRONG_MODEL: return "the bitstream holds another model: load this design's";
    case PYRO_BAD_IMAGE: return "the image is damaged or for another core: pack it again";
    case PYRO_WRONG_DMA: return "the DMA has scatter-gather: build it without";
    case PYRO_DMA_STUCK: return "the DMA does not reset or start: check its clock and reset";
    case PYRO_DMA_FAILED: return "the DMA reported an error: check the buffer's address";
    case PYRO_CACHE_FAILED: return "the cache could not be synchronized: check the buffer";
    case PYRO_TIMEOUT: return "no whole answer came in time: check the clock and the streams";
    case PYRO_FRAMING: return "the core got a packet of the wrong length: check " INPUT_PATH;
    case PYRO_BAD_RESULT: return "the answer is damaged or stale: check " RESULT_PATH;
    case PYRO_SELF_TEST: return "the self-test failed: check the timing report and the clock";
    case PYRO_LOST_WINDOW: return "the core lost count of its window: check " RESULT_PATH;
    }
    for (size_t bit = 0; result && bit < sizeof flags / sizeof *flags; bit++)
        if (result->flags >> bit & 1) return flags[bit];
    return NULL;
}
