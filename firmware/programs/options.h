/* The command line of the detector and of the features program. */
#ifndef OPTIONS_H
#define OPTIONS_H

#define EXIT_ALARM 1
#define EXIT_BAD_INPUT 2
#define EXIT_FAULT 3

typedef struct {
    const char *path; /* "-" is standard input */
    const char *image; /* or NULL */
    double votes, windows, margin, patience, hop, rate, frozen;
} options;

options parse_options(int argc, char **argv);

/* Prints the message and exits with EXIT_BAD_INPUT. */
void refuse(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));

#endif
