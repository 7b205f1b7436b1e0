#include "listener.h"

#include <math.h>
#include <string.h>

#include "detection.h"

#define CENTRE (PYRO_FRAME_SAMPLES / 2)
#define WATCHED (PYRO_HOP_SAMPLES < CENTRE ? PYRO_HOP_SAMPLES : CENTRE)

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

int pyro_listener_init(pyro_listener *listener, uint32_t rate, uint32_t hop_frames,
                       pyro_window_handler *handler, void *context)
{
    memset(listener, 0, sizeof *listener);
    listener->handler = handler;
    listener->context = context;
    listener->decimating = rate == PYRO_DECIMATION * PYRO_RATE;
    listener->hop_frames = hop_frames;
    listener->filled = CENTRE;
    listener->due = PYRO_ROWS;
    pyro_decimator_init(&listener->decimator);
    return hop_frames >= 1 && (rate == PYRO_RATE || listener->decimating);
}

static double seconds(const pyro_listener *listener)
{
    return listener->frames ? (double)(listener->frames - 1) * PYRO_HOP_SAMPLES / PYRO_RATE : 0;
}

static void spoil(pyro_listener *listener, const char *cause)
{
    listener->spoilt_by = cause;
    listener->spoilt_until = listener->frames + PYRO_ROWS;
}

/* Measures the level, and finds dead or overdriven input, in the hop before the frame's centre. */
static void watch(pyro_listener *listener)
{
    const float *const hop = listener->samples + CENTRE - WATCHED;
    const float limit = PYRO_DEAD_STEPS / PYRO_PCM_FULL_SCALE;
    float low = hop[0], high = hop[0];
    for (size_t at = 1; at < WATCHED && high - low < limit; at++) {
        low = hop[at] < low ? hop[at] : low;
        high = hop[at] > high ? hop[at] : high;
    }
    uint32_t repeats = 0;
    for (size_t at = 1; at < WATCHED; at++)
        repeats += fabsf(hop[at] - hop[at - 1]) < PYRO_REPEAT_STEPS / PYRO_PCM_FULL_SCALE;
    const int is_still = high - low < limit || repeats > PYRO_STUCK_SHARE * WATCHED;
    listener->still = is_still ? listener->still + 1 : 0;

    uint32_t loud = 0;
    for (size_t at = 0; at < WATCHED; at++) loud += fabsf(hop[at]) >= PYRO_LOUD_LEVEL;
    listener->loud = loud > PYRO_LOUD_SHARE * WATCHED ? listener->loud + 1 : 0;
    if (listener->loud >= PYRO_LOUD_FRAMES)
        listener->overdriven_until = listener->frames + PYRO_ROWS;

    /* The variance leaves out an offset, which is no sound. */
    float sums[PYRO_LANES] = {0}, squares[PYRO_LANES] = {0};
    for (size_t at = 0; at + PYRO_LANES <= WATCHED; at += PYRO_LANES)
        for (size_t lane = 0; lane < PYRO_LANES; lane++) {
            const float sample = hop[at + lane] - hop[0];
            sums[lane] += sample;
            squares[lane] += sample * sample;
        }
    for (size_t at = WATCHED - WATCHED % PYRO_LANES; at < WATCHED; at++) {
        sums[0] += hop[at] - hop[0];
        squares[0] += (hop[at] - hop[0]) * (hop[at] - hop[0]);
    }
    double mean = 0, mean_square = 0;
    for (size_t lane = 0; lane < PYRO_LANES; lane++) {
        mean += sums[lane] * (1.0 / WATCHED);
        mean_square += squares[lane] * (1.0 / WATCHED);
    }
    const double variance = mean_square - mean * mean;
    listener->energy += variance;
    listener->faint = variance < PYRO_FAINT_POWER ? listener->faint + 1 : 0;
    if (listener->still >= PYRO_DEAD_FRAMES || listener->faint >= PYRO_FAINT_FRAMES)
        spoil(listener, PYRO_FAULT_DEAD);
}

static const char *fault_of(const pyro_listener *listener)
{
    if (listener->frames < listener->spoilt_until) return listener->spoilt_by;
    return pyro_monitor_is_steady(&listener->monitor) ? PYRO_FAULT_STEADY : NULL;
}

static const char *doubt_of(const pyro_listener *listener)
{
    if (pyro_monitor_lacks_band(&listener->monitor)) return PYRO_FAULT_BAND;
    return listener->frames < listener->overdriven_until ? PYRO_FAULT_OVERDRIVEN : NULL;
}

static void judge(pyro_listener *listener)
{
    for (size_t row = 0, oldest = (size_t)(listener->frames % PYRO_ROWS); row < PYRO_ROWS; row++)
        for (size_t column = 0; column < PYRO_COLUMNS; column += PYRO_RUN)
            memcpy(pyro_place(&listener->packet, row, column),
                   &listener->ring[(oldest + row) % PYRO_ROWS][column],
                   PYRO_RUN * sizeof(pyro_code));
    const double power = listener->energy / (double)(listener->frames - listener->judged);
    const pyro_window window = {
        .position = seconds(listener),
        .level = (float)(10 * log10(fmax(power, pow(10, PYRO_LEVEL_FLOOR_DB / 10.0)))),
        .fault = fault_of(listener),
        .packet = &listener->packet,
        .doubt = doubt_of(listener),
    };
    listener->energy = 0;
    listener->judged = listener->frames;
    listener->due = listener->frames + listener->hop_frames;
    listener->handler(&window, listener->context);
}

static void take(pyro_listener *listener, const float *samples, size_t count)
{
    while (count) {
        const size_t part = least(count, PYRO_FRAME_SAMPLES - listener->filled);
        memcpy(listener->samples + listener->filled, samples, part * sizeof *samples);
        listener->filled += part, samples += part, count -= part;
        if (listener->filled < PYRO_FRAME_SAMPLES) return;

        pyro_code *const row = listener->ring[listener->frames++ % PYRO_ROWS];
        pyro_mel_frame(&listener->mel, listener->samples, row);
        watch(listener);
        if (listener->frames > PYRO_EDGE_FRAMES && !listener->padding)
            pyro_monitor_add(&listener->monitor, listener->mel.decibels);
        listener->filled -= PYRO_HOP_SAMPLES;
        memmove(listener->samples, listener->samples + PYRO_HOP_SAMPLES,
                listener->filled * sizeof *samples);
        if (listener->frames == listener->due) judge(listener);
    }
}

void pyro_listener_feed(pyro_listener *listener, const int16_t *pcm, size_t count)
{
    float block[PYRO_BLOCK_SAMPLES];
    while (count) {
        size_t part = least(count, PYRO_BLOCK_SAMPLES);
        for (size_t at = 0; at < part; at++) block[at] = pcm[at] * (1.0f / PYRO_PCM_FULL_SCALE);
        pcm += part, count -= part;
        if (listener->decimating) part = pyro_decimate(&listener->decimator, block, part);
        take(listener, block, part);
    }
}

void pyro_listener_gap(pyro_listener *listener, const char *cause)
{
    const pyro_window window = {.position = seconds(listener), .level = NAN, .fault = cause};
    spoil(listener, cause);
    listener->handler(&window, listener->context);
}

int pyro_listener_finish(pyro_listener *listener)
{
    static const int16_t no_pcm[PYRO_TAP_REACH];
    static const float no_samples[CENTRE];
    if (listener->decimating) pyro_listener_feed(listener, no_pcm, PYRO_TAP_REACH);
    listener->padding = 1;
    take(listener, no_samples, CENTRE);
    if (listener->frames < PYRO_ROWS) return 0;
    if (listener->frames > listener->judged) judge(listener);
    if (listener->frames > PYRO_ROWS && pyro_monitor_is_mostly_steady(&listener->monitor) &&
        !fault_of(listener))
        pyro_listener_gap(listener, PYRO_FAULT_STEADY);
    return 1;
}
