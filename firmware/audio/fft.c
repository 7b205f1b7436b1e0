/* A real FFT as a complex one of half the size, in Stockham's form: it needs no bit reversal, and
 * every inner loop runs over neighbouring floats, which a compiler turns into NEON or SSE. */
#include "fft.h"

#include <string.h>

#define POINTS (PYRO_FRAME_SAMPLES / 2)
#define QUARTER (POINTS / 4)

typedef struct {
    float re, im;
} point;

typedef struct {
    point a, b, c, d;
} quartet;

static inline point turn(float re, float im, const float *cosine, size_t to_sine)
{
    return (point){re * cosine[0] - im * cosine[to_sine], re * cosine[to_sine] + im * cosine[0]};
}

/* `twiddle` points into the first of six arrays of `count`. */
static inline quartet butterfly(const float *re, const float *im, const float *twiddle,
                                size_t count)
{
    const point even_sum = {re[0] + re[2 * QUARTER], im[0] + im[2 * QUARTER]};
    const point even_gap = {re[0] - re[2 * QUARTER], im[0] - im[2 * QUARTER]};
    const point odd_sum = {re[QUARTER] + re[3 * QUARTER], im[QUARTER] + im[3 * QUARTER]};
    const point odd_gap = {re[QUARTER] - re[3 * QUARTER], im[QUARTER] - im[3 * QUARTER]};
    return (quartet){
        {even_sum.re + odd_sum.re, even_sum.im + odd_sum.im},
        turn(even_gap.re + odd_gap.im, even_gap.im - odd_gap.re, twiddle, count),
        turn(even_sum.re - odd_sum.re, even_sum.im - odd_sum.im, twiddle + 2 * count, count),
        turn(even_gap.re - odd_gap.im, even_gap.im + odd_gap.re, twiddle + 4 * count, count),
    };
}

/* Its runs are one point long, so it vectorises across them, with interleaving stores. */
static void first_pass(const pyro_points *restrict in, pyro_points *restrict out)
{
    for (size_t at = 0; at < QUARTER; at++) {
        const quartet y = butterfly(in->re + at, in->im + at, pyro_twiddles + at, QUARTER);
        float *re = out->re + 4 * at, *im = out->im + 4 * at;
        re[0] = y.a.re, re[1] = y.b.re, re[2] = y.c.re, re[3] = y.d.re;
        im[0] = y.a.im, im[1] = y.b.im, im[2] = y.c.im, im[3] = y.d.im;
    }
}

/* Runs of `length` points share their twiddles. Results go through local arrays, because a compiler
 * cannot tell that the four places in `out` do not overlap, and would not vectorise. */
static void later_pass(const pyro_points *restrict in, pyro_points *restrict out,
                       const float *twiddles, size_t length)
{
    const size_t runs = QUARTER / length;
    for (size_t run = 0; run < runs; run++) {
        float twiddle[6], re[4][PYRO_LANES], im[4][PYRO_LANES];
        for (size_t at = 0; at < 6; at++) twiddle[at] = twiddles[run + at * runs];
        for (size_t at = run * length; at < (run + 1) * length; at += PYRO_LANES) {
            for (size_t n = 0; n < PYRO_LANES; n++) {
                const quartet y = butterfly(in->re + at + n, in->im + at + n, twiddle, 1);
                re[0][n] = y.a.re, re[1][n] = y.b.re, re[2][n] = y.c.re, re[3][n] = y.d.re;
                im[0][n] = y.a.im, im[1][n] = y.b.im, im[2][n] = y.c.im, im[3][n] = y.d.im;
            }
            for (size_t part = 0; part < 4; part++) {
                memcpy(out->re + at + (3 * run + part) * length, re[part], sizeof *re);
                memcpy(out->im + at + (3 * run + part) * length, im[part], sizeof *im);
            }
        }
    }
}

static void radix_2_pass(float *values)
{
    for (size_t at = 0; at < POINTS / 2; at++) {
        const float low = values[at], high = values[at + POINTS / 2];
        values[at] = low + high;
        values[at + POINTS / 2] = low - high;
    }
}

/* Point k and the conjugate of point POINTS - k give the spectra of the even and the odd samples,
 * and those give bins k and POINTS - k. */
static void untangle(pyro_points *restrict z, float *restrict power)
{
    z->re[POINTS] = z->re[0];
    z->im[POINTS] = z->im[0];
    for (int k = 0; k < POINTS / 2; k++) {
        const point even = {z->re[k] + z->re[POINTS - k], z->im[k] - z->im[POINTS - k]};
        const point odd = turn(z->im[k] + z->im[POINTS - k], z->re[POINTS - k] - z->re[k],
                               pyro_untangle + k, POINTS / 2);
        const point sum = {even.re + odd.re, even.im + odd.im};
        const point gap = {even.re - odd.re, even.im - odd.im};
        power[k] = 0.25f * (sum.re * sum.re + sum.im * sum.im);
        power[POINTS - k] = 0.25f * (gap.re * gap.re + gap.im * gap.im);
    }
    const float re = z->re[POINTS / 2], im = z->im[POINTS / 2];
    power[POINTS / 2] = re * re + im * im;
}

void pyro_power_spectrum(const float *restrict samples, pyro_points scratch[restrict 2],
                         float *restrict power)
{
    pyro_points *current = &scratch[1], *spare = &scratch[0];
    for (size_t at = 0; at < POINTS; at++) {
        spare->re[at] = samples[2 * at] * pyro_hann[2 * at];
        spare->im[at] = samples[2 * at + 1] * pyro_hann[2 * at + 1];
    }
    first_pass(spare, current);

    const float *twiddles = pyro_twiddles + 6 * QUARTER;
    size_t length = 4;
    for (; length <= QUARTER; length *= 4) {
        pyro_points *const done = spare;
        later_pass(current, done, twiddles, length);
        spare = current, current = done;
        twiddles += 6 * (QUARTER / length);
    }
    if (length < POINTS) {
        radix_2_pass(current->re);
        radix_2_pass(current->im);
    }
    untangle(current, power);
}
