#include "src/nn/one_hot.h"

#include <inttypes.h>
#include <math.h>

#include "src/tensor/runtime.h"

/* Up to here, a comparison for each position is about as cheap as two digits, in half the rounds.
 */
#define LONGEST_DIRECT 16

static graph_node *hot_in_the_clear(recorder *r, graph_node *indices, int64_t length) {
    int64_t *positions = calloc((size_t)length, sizeof *positions);
    if (!positions) {
        return refuse_no_memory(r);
    }
    for (int64_t i = 0; i < length; i++) {
        positions[i] = i;
    }
    graph_node *all = public_words(r, TACIT_SHAPE(length, 1), TACIT_INTEGER, 0, positions);
    free(positions);
    return equal(r, indices, all);
}

/* [index >= k * width] along the middle axis, for every bound from 0 to `end`. All these
 * comparisons share one opening. */
static graph_node *bounds_reached(recorder *r, graph_node *indices, int64_t width, int64_t end) {
    int64_t count = divide_up(end, width) + 1;
    graph_node **parts = calloc((size_t)count, sizeof(graph_node *));
    if (!parts) {
        return refuse_no_memory(r);
    }
    for (int64_t k = 0; k < count; k++) {
        parts[k] = above(r, indices, min_i64(k * width, end) - 1);
    }
    graph_node *reached = concat(r, parts, (int32_t)count, 1);
    free(parts);
    return reached;
}

static graph_node *between_bounds(recorder *r, graph_node *reached) {
    int64_t count = shape_of(reached).dims[1] - 1;
    return subtract(r, slice(r, reached, 1, 0, count, 1), slice(r, reached, 1, 1, count, 1));
}

/* An index is row * width + column, so the outer product of two short one-hots is the long one. */
static graph_node *hot_by_two_digits(recorder *r, graph_node *indices, int64_t length) {
    int64_t outer = shape_of(indices).dims[0];
    int64_t inner = shape_of(indices).dims[2];
    int64_t width = (int64_t)ceil(sqrt((double)length));
    int64_t rows = divide_up(length, width);
    graph_node *reached = bounds_reached(r, indices, width, length);
    graph_node *row = sum_over(r, slice(r, reached, 1, 1, rows - 1, 1), TACIT_AXES(1), true);
    graph_node *column =
        subtract(r, indices, multiply(r, row, public_word(r, TACIT_INTEGER, 0, width)));
    graph_node *hot_row = between_bounds(r, reached);
    graph_node *hot_column = between_bounds(r, bounds_reached(r, column, 1, width));
    graph_node *grid = multiply(r, reshape(r, hot_row, TACIT_SHAPE(outer, rows, 1, inner)),
                                reshape(r, hot_column, TACIT_SHAPE(outer, 1, width, inner)));
    return slice(r, reshape(r, grid, TACIT_SHAPE(outer, rows * width, inner)), 1, 0, length, 1);
}

graph_node *one_hot(recorder *r, graph_node *indices, int64_t length) {
    if (!call_ok(r)) {
        return placeholder();
    }
    if (indices->spec.owner != TACIT_SHARED) {
        return hot_in_the_clear(r, indices, length);
    }
    return length <= LONGEST_DIRECT ? between_bounds(r, bounds_reached(r, indices, 1, length))
                                    : hot_by_two_digits(r, indices, length);
}

void refuse_known_outside(recorder *r, const graph_node *indices, int64_t axis, int64_t least,
                          int64_t length) {
    const double *known = exact_values(indices);
    for (int64_t i = 0, count = known ? count_of(indices) : 0; i < count && call_ok(r); i++) {
        if (known[i] < (double)least || known[i] >= (double)length) {
            refuse(r, TACIT_INVALID, "index %.0f is outside axis %d, of length %" PRId64, known[i],
                   (int)axis, length);
        }
    }
}

bool tensor_check_indices(tacit_tensor indices, int axis, int64_t length) {
    recorder r = begin_call("gather", indices.party);
    refuse_known_outside(&r, use(&r, indices), axis, -length, length);
    return call_ok(&r);
}
