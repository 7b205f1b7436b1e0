#include "scaling.h"

#include <math.h>
#include <string.h>

static double scale(const pyro_feature *feature, double reading)
{
    if (reading < feature->low) return -PYRO_FULL_SCALE;
    if (!(reading <= feature->high)) return PYRO_FULL_SCALE;
    return feature->gain * asinh((reading - feature->centre) / feature->spread);
}

float pyro_scale_readings(const double *readings, pyro_packet *packet)
{
    double largest = 0;
    memset(packet, 0, sizeof *packet);
    for (size_t at = 0; at < PYRO_FEATURES; at++) {
        const double scaled = scale(&pyro_features[at], readings[at]);
        *pyro_place(packet, at / PYRO_COLUMNS, at % PYRO_COLUMNS) = pyro_encode(scaled);
        largest = fmax(largest, fabs(scaled));
    }
    return (float)largest;
}
