/* The power spectrum of one windowed frame. */
#ifndef PYRO_FFT_H
#define PYRO_FFT_H

#include "frontend.h"

#define PYRO_BINS (PYRO_FRAME_SAMPLES / 2 + 1)

/* Real and imaginary parts lie apart, so that neighbouring points fill a vector register. */
typedef struct {
    float re[PYRO_FRAME_SAMPLES / 2 + PYRO_LANES], im[PYRO_FRAME_SAMPLES / 2 + PYRO_LANES];
} pyro_points;

/* Takes PYRO_FRAME_SAMPLES `samples` and gives PYRO_BINS of `power`. */
void pyro_power_spectrum(const float *restrict samples, pyro_points scratch[restrict 2],
                         float *restrict power);

#endif
