/* Powers without a gradient, for other functions to build on. */
#ifndef SRC_MATH_POWER_H
#define SRC_MATH_POWER_H

#include "src/math/magnitude.h"

/* Results saturate this much early, so that no approximation just below the limit passes it. */
#define SATURATION_MARGIN 4e-4

/* multiplier x^exponent */
typedef struct {
    double multiplier, exponent;
    negatives negatives;
    int64_t scale;
    int64_t limit, at_zero; /* words */
} power;

graph_node *raise_to(recorder *r, graph_node *x, power p);
/* multiplier x^exponent as a factor of gradients. It is 0 at 0. */
graph_node *power_slope(recorder *r, graph_node *x, double multiplier, double exponent,
                        negatives treatment);

#endif
