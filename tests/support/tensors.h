/* Shorthands for test programs. */
#ifndef TESTS_SUPPORT_TENSORS_H
#define TESTS_SUPPORT_TENSORS_H

#include <stdlib.h>

#include "tests/support/parties.h"

#define ULP 0x1p-16
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Party 0's vector, made shared by adding the last party's zero. */
#define SHARED(party, ...)                                                                         \
    shared_vector(party, (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))

static inline tacit_tensor private_number(tacit_party *party, int owner, double value) {
    return tacit_input(party, "number", owner, TACIT_SCALAR, &value);
}

static inline tacit_tensor private_vector(tacit_party *party, int owner, const double *values,
                                          size_t count) {
    return tacit_input(party, "vector", owner, TACIT_SHAPE((int64_t)count), values);
}

static inline tacit_tensor shared_vector(tacit_party *party, const double *values, size_t count) {
    tacit_tensor own = private_vector(party, 0, values, count);
    return tacit_add(own, private_number(party, tacit_parties(party) - 1, 0));
}

/* `count` copies of one value, held by `owner` or TACIT_SHARED. */
static inline tacit_tensor filled(tacit_party *party, int owner, int64_t count, double value) {
    tacit_tensor one =
        owner == TACIT_SHARED ? SHARED(party, value) : private_number(party, owner, value);
    return tacit_broadcast(one, TACIT_SHAPE(count));
}

/* Opens x to party 0, the only one to touch `values`. A failure stays in the party. */
static inline bool open_to_first(tacit_tensor x, double *values) {
    return tacit_open(x, 0, tacit_acts_for(x.party, 0) ? values : NULL, tacit_count(x)) == TACIT_OK;
}

/* A repeatable number in [0, 1). */
static inline double next_uniform(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

#endif
