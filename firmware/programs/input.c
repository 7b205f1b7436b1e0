#define _POSIX_C_SOURCE 200809L
#define _FILE_OFFSET_BITS 64

#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "detection.h"

static struct {
    const char *name;
    void (*on_fault)(const char *cause);
    int file, live, ended;
    double patience, waited; /* seconds */
    unsigned char bytes[1 << 16];
    size_t used, filled;
} input;

void input_open(const options *given, void (*on_fault)(const char *cause))
{
    const int standard = !strcmp(given->path, "-");
    struct stat kind;
    input.name = standard ? "standard input" : given->path;
    input.on_fault = on_fault;
    input.patience = given->patience;
    /* Without O_NONBLOCK, a named pipe that nobody writes to would hang here, unreported. */
    input.file = standard ? STDIN_FILENO : open(given->path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (input.file < 0 || fstat(input.file, &kind))
        refuse("%s: %s. Give a file or a pipe.", input.name, strerror(errno));
    if (S_ISDIR(kind.st_mode)) refuse("%s: is a folder. Give a file or a pipe.", input.name);
    input.live = !S_ISREG(kind.st_mode);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void input_was_useful(void) { input.waited = 0; }

static int refill(void)
{
    while (!input.ended) {
        struct pollfd waiting = {.fd = input.file, .events = POLLIN};
        const double start = now(), left = input.patience - input.waited;
        const int ready = poll(&waiting, 1, left > 0 ? (int)(left * 1000) : 0);
        input.waited += now() - start;
        if (ready < 0 && errno == EINTR) continue; /* `read` might now wait for ever */
        if (!ready) {
            input.waited = 0;
            input.on_fault(PYRO_FAULT_STALLED);
            continue;
        }
        const ssize_t count = read(input.file, input.bytes, sizeof input.bytes);
        if (count > 0) {
            input.used = 0, input.filled = (size_t)count;
            return 1;
        }
        if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (count < 0) input.on_fault("the input cannot be read: check the device");
        input.ended = 1;
    }
    return 0;
}

size_t input_read(void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size && (input.used < input.filled || refill())) {
        const size_t held = input.filled - input.used;
        const size_t part = held < size - done ? held : size - done;
        memcpy((unsigned char *)bytes + done, input.bytes + input.used, part);
        input.used += part, done += part;
    }
    return done;
}

void input_close(void)
{
    if (input.live) input.on_fault("the stream has ended: start the recorder again");
    close(input.file);
}

int input_is_live(void) { return input.live; }

const char *input_name(void) { return input.name; }
