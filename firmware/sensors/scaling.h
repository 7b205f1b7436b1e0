/* From one row of sensor readings to the core's packet. */
#ifndef PYRO_SCALING_H
#define PYRO_SCALING_H

#include "frontend.h"
#include "window.h"

/* Takes PYRO_FEATURES readings in the order of `pyro_features`, and returns the largest magnitude
 * among the scaled ones. NaN, or a reading out of range, gives a code that the core flags. */
float pyro_scale_readings(const double *readings, pyro_packet *packet);

#endif
