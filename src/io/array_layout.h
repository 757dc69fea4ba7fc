/* Where a dense array lies in a file. Each binary format turns its header into this. */
#ifndef SRC_IO_ARRAY_LAYOUT_H
#define SRC_IO_ARRAY_LAYOUT_H

#include <stdint.h>

#include "src/io/element.h"

typedef struct {
    element_type type;
    tacit_shape shape;
    bool big_endian;
    bool column_major;
    uint64_t offset; /* of the first value */
} array_layout;

/* Whether the shape is well formed, and small enough that no count of its bytes overflows. */
static inline bool array_shape_is_valid(tacit_shape shape) {
    if (shape.rank < 0 || shape.rank > TACIT_MAX_RANK) {
        return false;
    }
    int64_t bytes = sizeof(double);
    for (int64_t axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis];
        if (size < 0 || (size > 0 && __builtin_mul_overflow(bytes, size, &bytes))) {
            return false;
        }
    }
    return true;
}

/* Rows lie along the first axis. A scalar is one row. */
static inline int64_t array_rows(tacit_shape shape) {
    return shape.rank ? shape.dims[0] : 1;
}

static inline size_t array_row_size(tacit_shape shape) {
    size_t size = 1;
    for (int64_t axis = 1; axis < shape.rank; axis++) {
        size *= (size_t)shape.dims[axis];
    }
    return size;
}

static inline size_t array_count(tacit_shape shape) {
    return (size_t)array_rows(shape) * array_row_size(shape);
}

static inline tacit_shape array_with_rows(tacit_shape shape, int64_t rows) {
    if (shape.rank) {
        shape.dims[0] = rows;
    }
    return shape;
}

#endif
