/* Cosine similarity. It does not depend on the vectors' lengths, so each is first brought to about
 * 1 by a rough factor. Tiny and huge vectors are then as precise as any others. */
#include <math.h>

#include "src/math/math.h"
#include "src/math/power.h"
#include "src/math/words.h"
#include "tacit/functions.h"

#define UNIT_SCALE 20
/* The squares of that many values still add up within a word. */
#define LONGEST_BITS 21

/* With a length from 1 to the root of the axis's, or 0. */
static graph_node *levelled(recorder *r, graph_node *x, int64_t axis) {
    int64_t terms = max_i64(shape_of(x).dims[axis], 1);
    graph_node *plain = rescale(r, detach(r, x), scale_of(x));
    graph_node *size = sum_over(r, absolute_value(r, plain), TACIT_AXES(axis), true);
    int64_t scale = WORD_BITS - 2 - scale_of(x) - bits_for(terms) / 2;
    power inverse = {sqrt((double)terms), -1, NEGATIVES_AS_ZERO, scale, LARGEST_WORD, 0};
    graph_node *factor = raise_to(r, size, inverse);
    graph_node *value = rescale(r, exact_product(r, plain, factor), UNIT_SCALE);
    return wants_gradient(r, x) ? with_large_slope(r, value, x, rescale(r, factor, GRADIENT_SCALE))
                                : value;
}

static graph_node *dot(recorder *r, graph_node *a, graph_node *b, int64_t axis) {
    return rescale(r, sum_over(r, multiply(r, a, b), TACIT_AXES(axis), false), UNIT_SCALE);
}

/* The floor only matters to a vector of zeros, whose products are 0 whatever this gives. */
static graph_node *inverse_length(recorder *r, graph_node *x, int64_t axis) {
    return scaled_rsqrt(r, clip(r, dot(r, x, x, axis), 0.25, INFINITY), GRADIENT_SCALE);
}

/* With all the axes of `shape`, and its length along `axis`. */
static graph_node *aligned(recorder *r, graph_node *x, tacit_shape shape, int64_t axis) {
    tacit_shape own = shape_of(x);
    for (int64_t i = 0, missing = shape.rank - own.rank; i < shape.rank; i++) {
        shape.dims[i] = i == axis ? shape.dims[i] : i < missing ? 1 : own.dims[i - missing];
    }
    return broadcast(r, as_real(r, x), shape);
}

tacit_tensor tacit_cosine_similarity(tacit_tensor a, tacit_tensor b, int axis) {
    recorder r = begin_call("cosine_similarity", a.party ? a.party : b.party);
    graph_node *x = use(&r, a);
    graph_node *y = use(&r, b);
    tacit_shape shape = broadcast_shapes(&r, shape_of(x), shape_of(y));
    int64_t along = use_axis(&r, axis, shape.rank);
    if (bits_for(shape.dims[along]) > LONGEST_BITS) {
        refuse(&r, TACIT_UNSUPPORTED, "the vectors may have at most 2^%d values", LONGEST_BITS);
    }
    if (!call_ok(&r)) {
        return end_call(&r, x);
    }
    x = levelled(&r, aligned(&r, x, shape, along), along);
    y = levelled(&r, aligned(&r, y, shape, along), along);
    graph_node *projection = multiply(&r, dot(&r, x, y, along), inverse_length(&r, x, along));
    graph_node *cosine = multiply(&r, projection, inverse_length(&r, y, along));
    return end_call(&r, rescale(&r, cosine, usual_scale(&r)));
}
