#include "tests/nn/fixtures.h"

#include <stdio.h>

json_t *load_fixture(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, TEST_SOURCE_ROOT "/tests/nn/%s", name);
    json_t *entries = json_load_file(path, 0, NULL);
    cr_assert_gt(json_array_size(entries), 0, "%s", path);
    return entries;
}

tacit_shape read_shape(const json_t *list) {
    tacit_shape shape = TACIT_SCALAR;
    for (; (size_t)shape.rank < json_array_size(list); shape.rank++) {
        shape.dims[shape.rank] = json_integer_value(json_array_get(list, (size_t)shape.rank));
    }
    return shape;
}

stored_tensor read_tensor(const json_t *tensor) {
    const json_t *values = json_object_get(tensor, "values");
    stored_tensor stored = {.shape = read_shape(json_object_get(tensor, "shape")),
                            .count = json_array_size(values),
                            .real = json_is_true(json_object_get(tensor, "real"))};
    if (stored.count > MAX_VALUES) {
        abort();
    }
    for (size_t i = 0; i < stored.count; i++) {
        stored.values[i] = json_number_value(json_array_get(values, i));
    }
    return stored;
}

tacit_tensor place_tensor(tacit_party *party, const stored_tensor *tensor, int owner) {
    int64_t integers[MAX_VALUES] = {0};
    for (size_t i = 0; i < tensor->count; i++) {
        integers[i] = (int64_t)tensor->values[i];
    }
    int first = owner == TACIT_SHARED ? 0 : owner;
    tacit_tensor x = tensor->real ? tacit_input(party, "x", first, tensor->shape, tensor->values)
                                  : tacit_input_integer(party, "x", first, tensor->shape, integers);
    if (owner != TACIT_SHARED) {
        return x;
    }
    int last = tacit_parties(party) - 1;
    return tacit_add(x, tacit_input_integer(party, "zero", last, TACIT_SCALAR, &(int64_t){0}));
}

double relative_error(const double *values, const double *expected, size_t count) {
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < count; i++) {
        error = hypot(error, values[i] - expected[i]);
        size = hypot(size, expected[i]);
    }
    return error == 0 ? 0 : error / size;
}
