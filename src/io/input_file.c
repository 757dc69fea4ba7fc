#include "src/io/input_file.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/tensor/runtime.h"

enum { VALUES_CHECKED_AT_ONCE = 1 << 20 };

typedef struct {
    int64_t type;
    tacit_shape shape;
} announcement;

bool input_file_open(input_file *file, tacit_party *party, const char *path, int owner) {
    *file = (input_file){.party = party, .path = path, .owner = owner};
    mpc_error *error = party_error(party);
    announcement facts = {0};
    if (tacit_ok(party) && tacit_acts_for(party, owner)) {
        if (!path) {
            error_set(error, TACIT_INVALID, "the owner of an input file must give its path");
        } else {
            file->reader = array_open(path, error);
        }
    }
    if (file->reader) {
        facts = (announcement){array_type(file->reader), array_shape(file->reader)};
    }

    /* After a failure this is how the peers hear of it. */
    void *bytes = &facts;
    size_t size = sizeof facts;
    bool announced = party_announce(party, owner, "an input's type and shape", &bytes, &size);
    if (bytes != &facts) {
        if (announced && size == sizeof facts) {
            memcpy(&facts, bytes, size);
        }
        free(bytes);
    }
    if (!announced) {
        return false;
    }
    if (size != sizeof facts || facts.type < 0 || facts.type >= ELEMENT_TYPES ||
        !shape_valid(&facts.shape)) {
        return error_set(error, TACIT_DISAGREEMENT, "party %d did not announce an input's shape",
                         owner);
    }
    file->type = (element_type)facts.type;
    file->shape = facts.shape;
    return true;
}

void input_file_close(input_file *file) {
    array_close(file->reader);
    file->reader = NULL;
}

static bool refuse_value(const input_file *file, element_type as, size_t index, double value) {
    tacit_shape place = file->shape;
    for (int64_t axis = place.rank - 1; axis >= 0; axis--) {
        size_t size = (size_t)file->shape.dims[axis];
        place.dims[axis] = (int64_t)(index % size);
        index /= size;
    }
    const element_facts *facts = element_about(as);
    double limit = party_input_limit(file->party);
    char shown[32], rule[160];
    snprintf(shown, sizeof shown, "%.15g", value);
    if (fabs(value) < limit) {
        snprintf(rule, sizeof rule, "the input is %s, which takes whole numbers from %.0f to %.0f",
                 facts->name, fmax(facts->least, 1 - limit), fmin(facts->beyond, limit) - 1);
    } else {
        snprintf(rule, sizeof rule, "values must be finite and below %.0f (2^%d) in magnitude%s",
                 limit, ilogb(limit),
                 isfinite(value) ? "; scale the data, or use fewer fraction bits" : "");
    }
    return error_set_private(party_error(file->party), TACIT_OUT_OF_RANGE,
                             "its input file holds a value that is out of range or not a number",
                             "%.512s holds %s at %s; %s", file->path, isnan(value) ? "NaN" : shown,
                             shape_to_text(place).text, rule);
}

/* Returns the rows, for the caller to free, if all their values are fit. */
static double *read_checked(const input_file *file, element_type as, int64_t first, int64_t rows) {
    size_t row_size = array_row_size(file->shape);
    size_t count = (size_t)rows * row_size;
    double *values = calloc(count + 1, sizeof *values);
    if (!values) {
        error_no_memory(party_error(file->party));
        return NULL;
    }
    const element_facts *facts = element_about(as);
    double limit = party_input_limit(file->party);
    bool ok = array_read(file->reader, first, rows, values, party_error(file->party));
    for (size_t i = 0; ok && i < count; i++) {
        double value = values[i];
        if (!(fabs(value) < limit && value >= facts->least && value < facts->beyond) ||
            (facts->held_as != TACIT_REAL && value != trunc(value))) {
            ok = refuse_value(file, as, (size_t)first * row_size + i, value);
        }
    }
    if (!ok) {
        free(values);
        return NULL;
    }
    return values;
}

bool input_file_check(const input_file *file, element_type as) {
    if (file->reader && array_count(file->shape) > 0) {
        int64_t rows = array_rows(file->shape);
        int64_t step = (int64_t)(VALUES_CHECKED_AT_ONCE / array_row_size(file->shape)) + 1;
        for (int64_t first = 0; first < rows && tacit_ok(file->party); first += step) {
            free(read_checked(file, as, first, rows - first < step ? rows - first : step));
        }
    }
    return tacit_ok(file->party);
}

tacit_tensor input_file_rows(const input_file *file, const char *name, element_type as,
                             int64_t first, int64_t rows) {
    double *values =
        file->reader && tacit_ok(file->party) ? read_checked(file, as, first, rows) : NULL;
    tacit_tensor tensor =
        input_from_doubles(file->party, name, file->owner, array_with_rows(file->shape, rows),
                           element_about(as)->held_as, values);
    free(values);
    return tensor;
}

tacit_tensor input_from_doubles(tacit_party *party, const char *name, int owner, tacit_shape shape,
                                tacit_type type, double *values) {
    if (type == TACIT_REAL) {
        return tacit_input(party, name, owner, shape, values);
    }
    /* Neither type is wider than a double, so each value is read before it is overwritten. */
    char *converted = (char *)values;
    size_t count = values ? array_count(shape) : 0;
    for (size_t i = 0; i < count; i++) {
        if (type == TACIT_INTEGER) {
            memcpy(converted + i * sizeof(int64_t), &(int64_t){(int64_t)values[i]},
                   sizeof(int64_t));
        } else {
            memcpy(converted + i * sizeof(bool), &(bool){values[i] != 0}, sizeof(bool));
        }
    }
    return type == TACIT_INTEGER
               ? tacit_input_integer(party, name, owner, shape, (const int64_t *)converted)
               : tacit_input_boolean(party, name, owner, shape, (const bool *)converted);
}
