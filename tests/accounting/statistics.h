/* The samplers take their keys from the operating system, so these tests cannot be seeded. Their
 * limits are passed by chance about once in 10^9 runs. */
#ifndef TESTS_ACCOUNTING_STATISTICS_H
#define TESTS_ACCOUNTING_STATISTICS_H

#include <math.h>

static inline double normal_below(double z) {
    return erfc(-z * M_SQRT1_2) / 2;
}

static inline double chi_square_term(double seen, double expected) {
    return (seen - expected) * (seen - expected) / expected;
}

/* By the tail bound of Laurent and Massart. */
static inline double chi_square_limit(double cells) {
    return cells + 2 * sqrt(cells * log(1e9)) + 2 * log(1e9);
}

static inline double binomial_chance(int count, double rate, int taken) {
    return exp(lgamma(count + 1) - lgamma(taken + 1) - lgamma(count - taken + 1) +
               taken * log(rate) + (count - taken) * log1p(-rate));
}

#endif
