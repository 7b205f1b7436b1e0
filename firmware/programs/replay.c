/* Checks a board against simulation: replay [ROUNDS] sends the golden vectors ROUNDS times.
 * It prints a line for each, and exits 0 only if every result was the integer model's. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "golden.h"

int main(int argc, char **argv)
{
    char *end = NULL;
    const long rounds = argc > 1 ? strtol(argv[1], &end, 10) : 1;
    if (argc > 2 || rounds < 1 || (end && *end)) {
        fputs("usage: replay [ROUNDS]\n", stderr);
        return 2;
    }
    pyro_status status = pyro_core_start(0);
    if (status != PYRO_OK) {
        printf("start\tfault\t%s\n", pyro_core_fault(status, NULL));
        return 1;
    }
    unsigned long failures = 0;
    for (long round = 0; round < rounds; round++)
        for (unsigned vector = 0; vector < PYRO_GOLDEN_VECTORS; vector++) {
            pyro_result result;
            status = pyro_core_classify(pyro_golden[vector].packet, &result);
            const int equal = status == PYRO_OK && pyro_golden_matches(vector, &result);
            failures += !equal;
            if (status != PYRO_OK)
                printf("%u\tfault\t%s\n", vector, pyro_core_fault(status, NULL));
            else
                printf("%u\t%s\t%" PRIu32 " cycles\n", vector, equal ? "equal" : "DIFFERENT",
                       result.latency_cycles);
        }
    printf("%s: %lu failures; %d cycles were planned\n", failures ? "FAILED" : "passed", failures,
           PYRO_LATENCY_CYCLES);
    return failures != 0;
}
