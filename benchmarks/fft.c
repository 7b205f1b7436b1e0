/* Times the firmware's window, FFT and power beside KissFFT's real FFT alone, for frontend.py. */
#include <kissfft/kiss_fftr.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "fft.h"

#define FRAMES 20000
#define ROUNDS 7

static float samples[PYRO_FRAME_SAMPLES], power[PYRO_BINS];
static pyro_points scratch[2];
static kiss_fft_cpx spectrum[PYRO_BINS];
static kiss_fftr_cfg plan;

static void ours(void) { pyro_power_spectrum(samples, scratch, power); }

static void theirs(void) { kiss_fftr(plan, samples, spectrum); }

static double least_microseconds(void (*transform)(void))
{
    double least = HUGE_VAL;
    for (int round = 0; round < ROUNDS; round++) {
        const clock_t start = clock();
        for (int frame = 0; frame < FRAMES; frame++) transform();
        least = fmin(least, 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / FRAMES);
    }
    return least;
}

int main(void)
{
    plan = kiss_fftr_alloc(PYRO_FRAME_SAMPLES, 0, NULL, NULL);
    for (int at = 0; at < PYRO_FRAME_SAMPLES; at++) samples[at] = (float)rand() / RAND_MAX - 0.5f;
    printf("us a frame: window, FFT and power %.2f; KissFFT's FFT alone %.2f\n",
           least_microseconds(ours), least_microseconds(theirs));
    return 0;
}
