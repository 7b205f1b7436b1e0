#include "golden.h"

#include <string.h>

int pyro_golden_matches(size_t vector, const pyro_result *result)
{
    const pyro_vector *expected = &pyro_golden[vector];
    return result->label == expected->label && result->flags == expected->flags &&
           memcmp(result->scores, expected->scores, sizeof result->scores) == 0;
}
