/* The port for Linux: registers through UIO, and memory for a DMA from u-dma-buf. It polls, because
 * some images have already given the fabric's interrupt to a device of their own. */
#define _DEFAULT_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "model.h"
#include "port.h"

#ifndef PYRO_ROOT
#define PYRO_ROOT "" /* the folder that holds dev/ and sys/ */
#endif
#define BUFFER_DEVICE PYRO_ROOT "/dev/" PYRO_DEVICE_NAME "-buffer"
#define BUFFER_FILE(name) PYRO_ROOT "/sys/class/u-dma-buf/" PYRO_DEVICE_NAME "-buffer/" name
#define LAST_DEVICE (PYRO_STREAM ? PYRO_CORE : PYRO_DMA)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define MAX_UIO_DEVICES 256
#define PAUSE_MICROSECONDS 100

static volatile uint32_t *registers[2];
static int uio = -1;

static const char *failure(const char *path, const char *cure)
{
    static char message[1024];
    snprintf(message, sizeof message, "%.600s: %s. %s", path, strerror(errno), cure);
    if (uio >= 0) close(uio);
    uio = -1;
    return message;
}

static int read_line(const char *path, char *text, size_t size)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const ssize_t count = read(file, text, size - 1);
    close(file);
    text[count > 0 ? count : 0] = 0;
    text[strcspn(text, "\n")] = 0;
    return count > 0;
}

static int write_text(const char *path, const char *text)
{
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const ssize_t count = write(file, text, strlen(text));
    return close(file) == 0 && count > 0;
}

static const char *open_registers(void)
{
    char path[sizeof PYRO_ROOT + 64], name[64];
    for (int number = 0; number < MAX_UIO_DEVICES; number++) {
        snprintf(path, sizeof path, "%s/sys/class/uio/uio%d/name", PYRO_ROOT, number);
        if (!read_line(path, name, sizeof name) || strcmp(name, PYRO_DEVICE_NAME)) continue;

        snprintf(path, sizeof path, "%s/dev/uio%d", PYRO_ROOT, number);
        if ((uio = open(path, O_RDWR | O_CLOEXEC)) < 0) return failure(path, "Run as root.");
        if (flock(uio, LOCK_EX | LOCK_NB)) return failure(path, "Stop the program that uses it.");
        const long page = sysconf(_SC_PAGESIZE);
        for (int map = PYRO_CORE; map <= LAST_DEVICE; map++) {
            void *at = mmap(NULL, (size_t)page, READ_WRITE, MAP_SHARED, uio, map * page);
            if (at == MAP_FAILED) return failure(path, "Load this design's overlay.");
            registers[map] = at;
        }
        return NULL;
    }
    return "no UIO device is called " PYRO_DEVICE_NAME ". Load the overlay, and boot with "
           "uio_pdrv_genirq.of_id=generic-uio.";
}

static const char *open_buffer(pyro_buffer *buffer)
{
    char address[32], size[32];
    if (!read_line(BUFFER_FILE("phys_addr"), address, sizeof address) ||
        !read_line(BUFFER_FILE("size"), size, sizeof size))
        return failure(BUFFER_FILE(""), "Load the u-dma-buf module and the overlay.");
    const unsigned long long start = strtoull(address, NULL, 16);
    errno = ERANGE;
    if (strtoull(size, NULL, 10) < PYRO_BUFFER_BYTES || start > UINT32_MAX - PYRO_BUFFER_BYTES)
        return failure(BUFFER_FILE(""), "It is too small or above 4 GiB: check the overlay.");
    if (!write_text(BUFFER_FILE("sync_offset"), "0") ||
        !write_text(BUFFER_FILE("sync_size"), size) ||
        !write_text(BUFFER_FILE("sync_direction"), "0"))
        return failure(BUFFER_FILE(""), "Run as root.");

    const int file = open(BUFFER_DEVICE, O_RDWR | O_CLOEXEC);
    if (file < 0) return failure(BUFFER_DEVICE, "Run as root.");
    void *memory = mmap(NULL, PYRO_BUFFER_BYTES, READ_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED) return failure(BUFFER_DEVICE, "Load this design's overlay.");
    *buffer = (pyro_buffer){memory, (uint32_t)start};
    return NULL;
}

const char *pyro_port_open(pyro_buffer *buffer)
{
    const char *cause = open_registers();
    return cause || PYRO_STREAM ? cause : open_buffer(buffer);
}

uint32_t pyro_port_read(pyro_device device, uint32_t offset)
{
    return registers[device][offset / sizeof(uint32_t)];
}

void pyro_port_write(pyro_device device, uint32_t offset, uint32_t value)
{
    registers[device][offset / sizeof(uint32_t)] = value;
}

int pyro_port_flush(void) { return write_text(BUFFER_FILE("sync_for_device"), "1"); }

int pyro_port_invalidate(void) { return write_text(BUFFER_FILE("sync_for_cpu"), "1"); }

static uint32_t microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec * 1000000u + (uint32_t)(now.tv_nsec / 1000);
}

uint32_t pyro_port_pause(void)
{
    const uint32_t start = microseconds();
    usleep(PAUSE_MICROSECONDS);
    const uint32_t gone = microseconds() - start;
    return gone ? gone : 1;
}
