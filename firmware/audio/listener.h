/* From a stream of 16-bit mono samples to windows of the newest Mel frames.
 *
 * Frame n is centred on sample n * PYRO_HOP_SAMPLES, with zeros before the start and after the end,
 * so a recording of one clip's length gives that clip's features. */
#ifndef PYRO_LISTENER_H
#define PYRO_LISTENER_H

#include <stdint.h>

#include "decimator.h"
#include "mel.h"
#include "monitor.h"

typedef struct {
    pyro_window_handler *handler;
    void *context;
    int decimating, padding;
    uint32_t hop_frames;

    pyro_decimator decimator;
    pyro_mel mel;
    pyro_monitor monitor;
    float samples[PYRO_FRAME_SAMPLES];
    size_t filled;
    pyro_code ring[PYRO_ROWS][PYRO_COLUMNS];
    pyro_packet packet;

    /* These all count frames. */
    uint64_t frames, judged, due, still, faint, loud, spoilt_until, overdriven_until;
    const char *spoilt_by;
    double energy;
} pyro_listener;

/* `handler` gets the first full window, then one every `hop_frames`. Returns 0 unless `rate` is
 * PYRO_RATE or PYRO_DECIMATION times that, and `hop_frames` is at least 1. */
int pyro_listener_init(pyro_listener *listener, uint32_t rate, uint32_t hop_frames,
                       pyro_window_handler *handler, void *context);

/* Takes any number of samples. */
void pyro_listener_feed(pyro_listener *listener, const int16_t *pcm, size_t count);

/* Reports a fault at once, and in each window that spans this moment: for when sound was lost. */
void pyro_listener_gap(pyro_listener *listener, const char *cause);

/* Ends the stream, with a window for any frames not yet judged, and a fault if the sound was
 * mostly steady. Returns 0 if the stream was shorter than one window. */
int pyro_listener_finish(pyro_listener *listener);

#endif
