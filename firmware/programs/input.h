/* Bytes from a file or a pipe, with notice when they stop coming. */
#ifndef INPUT_H
#define INPUT_H

#include <stddef.h>

#include "options.h"

/* `on_fault` is called each time that the patience runs out, and when reading fails. */
void input_open(const options *given, void (*on_fault)(const char *cause));

/* Gives fewer than `size` bytes only at the end. */
size_t input_read(void *bytes, size_t size);

/* Waits add up until this is called, so that a trickle of useless bytes is no sign of life. */
void input_was_useful(void);

/* Reports the end of the input as a fault, unless it is a regular file's. */
void input_close(void);

/* Whether it is anything but a regular file. */
int input_is_live(void);

/* For messages. */
const char *input_name(void);

#endif
