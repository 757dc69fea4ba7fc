/* Circular convolution of probability vectors, with a bound on its rounding error.
 *
 * The bound depends on the transform's exact steps, and a power of 10^5 multiplies it by as much.
 * So this is a plain radix-2 FFT in long double, rather than a library's. */
#ifndef SRC_DP_PRV_CONVOLVE_H
#define SRC_DP_PRV_CONVOLVE_H

#include <stdint.h>

typedef struct convolution convolution;

/* `size` is a power of two. NULL for lack of memory. */
convolution *convolution_new(int64_t size);
void convolution_free(convolution *sum);
/* Convolves in `times` copies of `masses`, which are not negative and sum to at most 1. */
void convolution_add(convolution *sum, const long double *masses, int64_t times);
/* Returns a bound on the Euclidean norm of the error in `masses`. Call it once. */
double convolution_finish(convolution *sum, long double *masses);

#endif
