/* Secret random draws. Every party adds randomness of its own, so neither the others together nor
 * the dealer know the values. No seed repeats them. A draw keeps its values from run to run, and
 * passes no gradient. F is the number of fraction bits. */
#ifndef TACIT_RANDOM_H
#define TACIT_RANDOM_H

#include "tensor.h"

/* Every multiple of 2^-F in [0, 1) is equally likely. */
TACIT_API tacit_tensor tacit_uniform(tacit_party *party, tacit_shape shape);
/* Mean 0 and variance 1, up to 6.8 in magnitude. This is no noise for differential privacy. */
TACIT_API tacit_tensor tacit_normal(tacit_party *party, tacit_shape shape);
/* Booleans, each true with its probability. Those beyond 0 or 1 count as 0 or 1. */
TACIT_API tacit_tensor tacit_bernoulli(tacit_tensor probabilities);
/* An index along `axis`, drawn in proportion to the weights, within 2^-2F. Negative weights count
 * as 0, and if all are 0 it is the last index. Their sum counts as a result. */
TACIT_API tacit_tensor tacit_weighted_index(tacit_tensor weights, int axis, bool keep_dims);

#endif
