#include "src/nn/standardize.h"

#include <math.h>

#include "src/math/math.h"
#include "src/math/power.h"
#include "src/nn/scales.h"

/* How many squares are added at their full precision, and then how many sums at a time. */
#define FIRST_FAN_IN 16
#define LATER_FAN_IN 256
/* A sum keeps this many bits more than its mean needs, for the product with 1 / count. */
#define SUM_GUARD_BITS 8
#define FACTOR_DIGITS 20
#define FINEST_SPREAD_SCALE 26
/* Leaves the input's gradient 10 whole bits. */
#define WIDEST_GRADIENT_SCALE 52
#define GRADIENT_SPREAD_SCALE 20

static int64_t group_size(const graph_node *x) {
    return shape_of(x).dims[0] * shape_of(x).dims[2];
}

/* Its words must be below 2^34 at x's scale. */
static graph_node *group_mean(recorder *r, graph_node *x, int64_t scale) {
    int64_t count = group_size(x);
    int64_t dropped = max_i64(bits_for(count) - SUM_GUARD_BITS, 0);
    graph_node *sum = sum_over(r, x, TACIT_AXES(0, 2), true);
    sum = rescale(r, sum, max_i64(x->spec.scale - dropped, 1));
    double share = 1 / (double)count;
    graph_node *factor = constant(r, share, scale_for_digits(share, FACTOR_DIGITS));
    return rescale(r, multiply_at_scale(r, sum, factor, scale), scale);
}

static graph_node *sum_in_runs(recorder *r, graph_node *rows, int64_t run) {
    tacit_shape shape = shape_of(rows);
    run = min_i64(run, shape.dims[1]);
    int64_t runs = divide_up(shape.dims[1], max_i64(run, 1));
    rows = pad(r, rows, 1, 0, runs * run - shape.dims[1], NULL);
    return sum_over(r, reshape(r, rows, TACIT_SHAPE(shape.dims[0], runs, run)), TACIT_AXES(2),
                    false);
}

/* The variance times *multiple, which is at most FIRST_FAN_IN, at twice the deviations' scale. Sums
 * are halved as often as they will next be doubled, so a large group has the range of a small one.
 */
static graph_node *variance_multiple(recorder *r, graph_node *deviations, double *multiple) {
    int64_t scale = 2 * deviations->spec.scale;
    int64_t groups = shape_of(deviations).dims[1];
    graph_node *squares = multiply_at_scale(r, deviations, deviations, scale);
    squares = shape_of(squares).dims[0] > 1 ? transpose(r, squares, 0, 1) : squares;
    graph_node *sums = reshape(r, squares, TACIT_SHAPE(groups, group_size(deviations)));
    sums = sum_in_runs(r, sums, FIRST_FAN_IN);
    *multiple = (double)group_size(deviations);
    while (call_ok(r) && shape_of(sums).dims[1] > 1) {
        int64_t bits = bits_for(min_i64(shape_of(sums).dims[1], LATER_FAN_IN));
        sums = sum_in_runs(r, halved(r, sums, bits, scale), LATER_FAN_IN);
        *multiple = ldexp(*multiple, -(int)bits);
    }
    return sums;
}

/* 1 / sqrt(variance + eps), as fine as its largest possible value allows. */
static graph_node *inverse_spread(recorder *r, graph_node *squares, double multiple, double eps) {
    double least = fmax(eps * multiple, ldexp(1, -(int)squares->spec.scale));
    int64_t room = scale_for_digits(sqrt(multiple / least), SATURATED_BITS(r->party));
    power inverse_root = {.multiplier = sqrt(multiple),
                          .exponent = -0.5,
                          .negatives = NEGATIVES_AS_ZERO,
                          .scale = min_i64(room, FINEST_SPREAD_SCALE),
                          .limit = saturated_word(r)};
    return raise_to(r, add(r, squares, constant(r, least, scale_of(squares))), inverse_root);
}

/* (u - mean(u) - y mean(u y)) / spread. Rounding a mean shifts its whole group alike, which sums
 * over the group then multiply, so the means have more bits and the result is rounded once. */
static graph_node *norm_gradient(recorder *r, graph_node *upstream, graph_node *const *sources,
                                 bool centred) {
    graph_node *y = sources[1];
    graph_node *gain = rescale(r, sources[2], GRADIENT_SPREAD_SCALE);
    graph_node *u = rescale(r, upstream, GRADIENT_SCALE);
    int64_t extra = min_i64(bits_for(group_size(y)) / 2, SUM_GUARD_BITS);
    int64_t fine = min_i64(GRADIENT_SCALE + extra, WIDEST_GRADIENT_SCALE - y->spec.scale);
    graph_node *tilt = group_mean(r, multiply_at_scale(r, u, y, GRADIENT_SCALE), fine);
    tilt = multiply_at_scale(r, tilt, gain, fine);
    graph_node *correction = multiply_at_scale(r, y, tilt, GRADIENT_SCALE);
    if (centred) {
        graph_node *level = multiply_at_scale(r, group_mean(r, u, fine), gain, GRADIENT_SCALE);
        correction = fine_sum(r, level, correction);
    }
    graph_node *direct = multiply_at_scale(r, u, gain, GRADIENT_SCALE);
    return rescale(r, fine_difference(r, direct, correction), GRADIENT_SCALE);
}

static graph_node *standardize_rule(recorder *r, graph_node *upstream, graph_node *const *sources,
                                    int32_t index) {
    (void)index;
    return norm_gradient(r, upstream, sources, true);
}

static graph_node *root_mean_square_rule(recorder *r, graph_node *upstream,
                                         graph_node *const *sources, int32_t index) {
    (void)index;
    return norm_gradient(r, upstream, sources, false);
}

graph_node *over_root_mean_square(recorder *r, graph_node *x, double eps) {
    if (!call_ok(r)) {
        return placeholder();
    }
    int64_t scale = r->party->frac_bits;
    graph_node *values = rescale(r, detach(r, x), scale);
    double multiple = 1;
    graph_node *squares = variance_multiple(r, values, &multiple);
    graph_node *gain = inverse_spread(r, squares, multiple, eps);
    graph_node *y = rescale(r, multiply_at_scale(r, values, gain, scale), scale);
    return with_gradient(r, y, root_mean_square_rule, (graph_node *[]){x, y, gain}, 3);
}

standardized standardize(recorder *r, graph_node *x, double eps) {
    if (!call_ok(r)) {
        return (standardized){placeholder(), placeholder(), placeholder()};
    }
    int64_t scale = r->party->frac_bits;
    tacit_shape groups = TACIT_SHAPE(shape_of(x).dims[1]);
    /* Measured from one of its elements, a group's offset takes no range, and a constant group has
     * deviations of exactly 0. */
    graph_node *values = rescale(r, detach(r, x), scale);
    graph_node *origin = slice(r, slice(r, values, 0, 0, 1, 1), 2, 0, 1, 1);
    graph_node *offsets = subtract(r, values, origin);
    graph_node *centre = group_mean(r, offsets, scale);
    graph_node *deviations = subtract(r, offsets, centre);

    double multiple = 1;
    graph_node *squares = variance_multiple(r, deviations, &multiple);
    graph_node *gain = inverse_spread(r, squares, multiple, eps);
    graph_node *y = rescale(r, multiply_at_scale(r, deviations, gain, scale), scale);

    graph_node *variance = halved(r, squares, bits_for(FIRST_FAN_IN), weight_scale(r->party));
    variance = times_number(r, variance, FIRST_FAN_IN / multiple);
    return (standardized){with_gradient(r, y, standardize_rule, (graph_node *[]){x, y, gain}, 3),
                          reshape(r, add(r, origin, centre), groups), reshape(r, variance, groups)};
}
