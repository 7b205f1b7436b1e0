/* 16-bit little-endian mono samples, as WAV or, at a rate that the user gives, raw. */
#include <string.h>

#include "detection.h"
#include "input.h"
#include "listener.h"
#include "source.h"

#define CURE "Record with `arecord -D plughw:CARD -f S16_LE -c 1 -r %d`, or convert it to that."
#define WAV_PCM 1
#define WAV_EXTENSIBLE 0xFFFE

const char source_headings[] = "seconds\tdBFS";
const int source_decimals = 2;

static pyro_listener listener;

static void on_fault(const char *cause) { pyro_listener_gap(&listener, cause); }

static uint32_t little_endian(const uint8_t *bytes, int count)
{
    uint32_t value = 0;
    while (count--) value = value << 8 | bytes[count];
    return value;
}

static void read_header_bytes(uint8_t *bytes, size_t size)
{
    if (input_read(bytes, size) < size)
        refuse("%s: the WAV header is cut off. Copy the file again.", input_name());
}

/* Reads from after "RIFF....WAVE" up to the samples, and returns the size that it states. */
static uint32_t read_wav_header(uint32_t *rate)
{
    uint8_t chunk[8], format[26] = {0}, skipped;
    for (;;) {
        read_header_bytes(chunk, sizeof chunk);
        if (!memcmp(chunk, "data", 4)) break;
        const uint64_t size = little_endian(chunk + 4, 4);
        const int wanted = !memcmp(chunk, "fmt ", 4);
        for (uint64_t at = 0; at < size + size % 2; at++)
            read_header_bytes(wanted && at < sizeof format ? &format[at] : &skipped, 1);
    }
    const uint32_t tag = little_endian(format, 2), size = little_endian(chunk + 4, 4);
    if ((tag == WAV_EXTENSIBLE ? little_endian(format + 24, 2) : tag) != WAV_PCM ||
        little_endian(format + 2, 2) != 1 || little_endian(format + 14, 2) != 16)
        refuse("%s: is not 16-bit mono PCM. " CURE, input_name(), PYRO_RATE);
    *rate = little_endian(format + 4, 4);
    return size;
}

/* Whether more follows the samples than the file's other chunks, and a tag. */
static int holds_more(uint64_t chunk_bytes)
{
    uint8_t skipped;
    for (uint64_t at = 0; at <= chunk_bytes + PYRO_TAG_BYTES; at++)
        if (!input_read(&skipped, 1)) return 0;
    return 1;
}

static void feed(const uint8_t *bytes, size_t size)
{
    int16_t pcm[PYRO_BLOCK_SAMPLES];
    for (size_t at = 0; at < size / 2; at++)
        pcm[at] = (int16_t)((int32_t)(little_endian(bytes + 2 * at, 2) ^ 0x8000) - 0x8000);
    pyro_listener_feed(&listener, pcm, size / 2);
}

static uint32_t frames_in(double seconds)
{
    return (uint32_t)fmax(1, seconds * PYRO_RATE / PYRO_HOP_SAMPLES + 0.5);
}

double source_spacing(const options *given)
{
    return (double)frames_in(given->hop) * PYRO_HOP_SAMPLES / PYRO_RATE;
}

/* A streaming core is filled anew for each window that is no whole number of its hops after the
 * last, and a sequence's core for every window. If that took too long, the recorder would drop
 * sound unnoticed. */
static void require_keeping_up(const options *given)
{
#if PYRO_STREAM
    const double filling = PYRO_HOPS_TO_FILL * (PYRO_HOP_MICROSECONDS * 1e-6) * PYRO_SPARE_TIME;
#if PYRO_SEQUENCE
    if (source_spacing(given) < filling)
        refuse("this core cannot keep up with --hop %g. Give over %.3g, or build a faster core.",
               given->hop, filling);
#else
    if (frames_in(given->hop) % PYRO_HOP_ROWS && source_spacing(given) < filling)
        refuse("this core cannot keep up with --hop %g. Give a multiple of %g.", given->hop,
               (double)PYRO_HOP_ROWS * PYRO_HOP_SAMPLES / PYRO_RATE);
#endif
#endif
    (void)given;
}

void source_run(const options *given, pyro_window_handler *handler, void *context)
{
    const uint32_t hop_frames = frames_in(given->hop);
    uint8_t bytes[2 * PYRO_BLOCK_SAMPLES] = {0};
    uint32_t rate = (uint32_t)given->rate;
    uint32_t stated = 0;

    /* Already the wait for the header may end in a fault, which needs a listener. */
    pyro_listener_init(&listener, PYRO_RATE, hop_frames, handler, context);
    input_open(given, on_fault);
    if (input_is_live()) require_keeping_up(given);
    size_t size = input_read(bytes, 12);
    const uint32_t riff_bytes = little_endian(bytes + 4, 4);
    if (!memcmp(bytes, "RIFF", 4))
        stated = read_wav_header(&rate), size = 0;
    else if (!size)
        rate = PYRO_RATE; /* the recorder did not start, which is reported below */
    else if (!rate)
        refuse("%s: is not plain WAV. If it is raw 16-bit mono samples, give their --rate. " CURE,
               input_name(), PYRO_RATE);
    if (!pyro_listener_init(&listener, rate, hop_frames, handler, context))
        refuse("%s: its rate is %lu Hz, not %d or %d. " CURE, input_name(), (unsigned long)rate,
               PYRO_RATE, PYRO_DECIMATION * PYRO_RATE, PYRO_RATE);
    const int endless = !stated || stated >= PYRO_UNKNOWN_WAV_BYTES;
    uint64_t heard = 0;
    do {
        feed(bytes, size);
        heard += size;
        input_was_useful();
        const int near_end = !endless && stated - heard < sizeof bytes;
        size = input_read(bytes, near_end ? (size_t)(stated - heard) : sizeof bytes);
    } while (size);

    const int long_enough = pyro_listener_finish(&listener);
    if (!endless && heard < stated) on_fault(PYRO_FAULT_CUT_OFF);
    if (!endless && holds_more(riff_bytes > stated ? riff_bytes - stated : 0))
        on_fault(PYRO_FAULT_MORE_FOLLOWS);
    if (heard == stated && stated == PYRO_ARECORD_WAV_BYTES) on_fault(PYRO_FAULT_SIZE_LIMIT);
    input_close();
    if (!long_enough)
        refuse("%s: too short. Give at least %g s of sound.", input_name(),
               (PYRO_ROWS - 1.0) * PYRO_HOP_SAMPLES / PYRO_RATE);
}
