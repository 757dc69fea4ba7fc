/* Reading what make_fixtures.py wrote. */
#ifndef TESTS_NN_FIXTURES_H
#define TESTS_NN_FIXTURES_H

#include <criterion/criterion.h>
#include <jansson.h>
#include <math.h>

#include "tests/support/tensors.h"

#define TRAINING TACIT_OPTIONS(.frac_bits = 20, .threads = 1)
#define MAX_VALUES 160

typedef struct {
    tacit_shape shape;
    size_t count; /* 0 for null */
    bool real;
    double values[MAX_VALUES];
} stored_tensor;

json_t *load_fixture(const char *name);
stored_tensor read_tensor(const json_t *tensor);
tacit_shape read_shape(const json_t *list);

static inline double setting(const json_t *entry, const char *key) {
    return json_number_value(json_object_get(entry, key));
}

static inline const char *op_of(const json_t *entry) {
    return json_string_value(json_object_get(entry, "op"));
}

static inline bool op_is(const json_t *entry, const char *name) {
    return strcmp(op_of(entry), name) == 0;
}

/* An owner's input, or for TACIT_SHARED party 0's plus the last party's zero. */
tacit_tensor place_tensor(tacit_party *party, const stored_tensor *tensor, int owner);
/* The norm of the difference over that of `expected`. */
double relative_error(const double *values, const double *expected, size_t count);

#endif
