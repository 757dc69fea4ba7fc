/* Variances and norms. A sum of squares needs up to three words even if the result needs one, so it
 * is computed exactly, in limbs, and then the one word that holds its leading bits is picked. */
#include <inttypes.h>

#include "src/math/power.h"
#include "tacit/functions.h"

#define MAX_LIMBS 6
#define MAX_DIGITS (2 * MAX_LIMBS - 1)
/* A window that is used has at least this many significant bits. */
#define LEAST_WINDOW_BITS 18
#define MEAN_FACTOR_BITS 30

/* The sum at several scales. Only one of them is not 0, and that is the finest that fits. */
typedef struct {
    int count;
    graph_node *at[MAX_DIGITS];
} windows;

static int64_t limb_bits(int limbs) {
    return divide_up(WORD_BITS, limbs);
}

static int limbs_for(int64_t terms) {
    int limbs = 1;
    while (limbs < MAX_LIMBS &&
           2 * limb_bits(limbs) + bits_for(limbs) + bits_for(terms) >= WORD_BITS) {
        limbs++;
    }
    return limbs;
}

/* All but the last of the 2 limbs - 1 digits are below 2^limb_bits in magnitude. */
static void sum_squares(recorder *r, graph_node *x, tacit_axes axes, int limbs,
                        graph_node **digits) {
    int64_t bits = limb_bits(limbs);
    graph_node *parts[MAX_LIMBS];
    cut_into_limbs(r, x, limbs, bits, parts);
    graph_node *carry = constant(r, 0, 2 * scale_of(x));
    for (int k = 0; k < 2 * limbs - 1; k++) {
        int64_t scale = 2 * scale_of(x) - k * bits;
        graph_node *digit = carry;
        for (int i = (int)max_i64(k - limbs + 1, 0); i <= k - i; i++) {
            graph_node *sum = sum_over(r, exact_product(r, parts[i], parts[k - i]), axes, true);
            digit = sum_at(r, digit, i == k - i ? sum : times_word(r, sum, 2, scale), scale);
        }
        split_value split = split_at(r, digit, scale - bits);
        digits[k] = k < 2 * limbs - 2 ? split.low : digit;
        carry = split.high;
    }
}

static windows sum_of_squares(recorder *r, graph_node *x, tacit_axes axes, int64_t terms) {
    int limbs = limbs_for(terms);
    int64_t bits = limb_bits(limbs);
    graph_node *digits[MAX_DIGITS];
    for (int i = 0; i < MAX_DIGITS; i++) {
        digits[i] = placeholder();
    }
    sum_squares(r, x, axes, limbs, digits);

    windows result = {0};
    int next = 2 * limbs - 2;
    graph_node *leading = digits[next];
    graph_node *still_open = public_word(r, TACIT_INTEGER, 0, 1);
    while (next > 0) {
        int64_t added = min_i64(next, (WORD_BITS - 1 - LEAST_WINDOW_BITS) / bits);
        graph_node *full = above(r, leading, (int64_t)1 << (WORD_BITS - 1 - added * bits));
        graph_node *window = result.at[result.count++] = exact_product(r, full, leading);
        still_open = subtract(r, still_open, full);
        graph_node *lower = digits[--next];
        while (--added > 0) {
            next--;
            lower = sum_at(r, lower, digits[next], scale_of(digits[next]));
        }
        leading = sum_at(r, difference_at(r, leading, window, scale_of(leading)),
                         exact_product(r, still_open, lower), scale_of(lower));
    }
    result.at[result.count++] = leading;
    return result;
}

/* The power must be 0 at 0. */
static graph_node *power_of_sum(recorder *r, const windows *sum, power p) {
    graph_node *result = constant(r, 0, p.scale);
    for (int i = 0; i < sum->count; i++) {
        result = sum_at(r, result, raise_to(r, sum->at[i], p), p.scale);
    }
    return result;
}

/* Within a few units and 2^-30 of itself, however large the sum would be. */
static graph_node *wide_mean(recorder *r, graph_node *x, tacit_axes axes, int64_t terms) {
    int64_t scale = scale_of(x);
    int64_t shift = bits_for(terms);
    split_value parts = split_at(r, x, scale - shift);
    graph_node *sum =
        sum_at(r, sum_over(r, parts.high, axes, true),
               rescale(r, sum_over(r, parts.low, axes, true), scale - shift), scale - shift);
    if (terms == (int64_t)1 << shift) {
        return with_scale(r, sum, scale);
    }
    graph_node *factor =
        constant(r, (double)((int64_t)1 << shift) / (double)terms, MEAN_FACTOR_BITS);
    parts = split_at(r, with_scale(r, sum, scale), scale - MEAN_FACTOR_BITS);
    return sum_at(r, exact_product(r, parts.high, factor),
                  rescale(r, exact_product(r, parts.low, factor), scale), scale);
}

typedef struct {
    graph_node *x; /* detached and rounded */
    tacit_shape kept, result;
    int64_t terms;
} reduction;

static reduction begin_reduction(recorder *r, graph_node *x, tacit_axes axes, bool keep_dims) {
    x = detach(r, x);
    reduction result = {.x = rescale(r, x, scale_of(x)),
                        .kept = shape_of(sum_over(r, x, axes, true)),
                        .result = shape_of(sum_over(r, x, axes, keep_dims))};
    result.terms = count_of(x) / max_i64(shape_count(&result.kept), 1);
    return result;
}

/* Taking off one of the values first leaves the mean's error small beside the spread. */
static graph_node *centred(recorder *r, const reduction *rows, tacit_axes axes) {
    graph_node *x = as_real(r, rows->x);
    graph_node *first = x;
    for (int64_t axis = 0; call_ok(r) && axis < rows->kept.rank; axis++) {
        first = slice(r, first, axis, 0, rows->kept.dims[axis], 1);
    }
    graph_node *near = difference_at(r, x, first, scale_of(x));
    return difference_at(r, near, wide_mean(r, near, axes, rows->terms), scale_of(x));
}

/* 2 deviations / divisor. Dividing by the power of two only moves the point, and so loses nothing.
 */
static graph_node *variance_slope(recorder *r, graph_node *deviations, int64_t divisor) {
    int64_t shift = bits_for(divisor);
    graph_node *near =
        times_number(r, deviations, (double)((int64_t)1 << shift) / (double)divisor / 2);
    graph_node *slope = with_scale(r, near, scale_of(near) + shift - 2);
    return rescale(r, slope, min_i64(scale_of(slope), GRADIENT_SCALE));
}

tacit_tensor tacit_var(tacit_tensor x, tacit_axes axes, int correction, bool keep_dims) {
    recorder r = begin_call("var", x.party);
    graph_node *node = use(&r, x);
    reduction rows = begin_reduction(&r, node, axes, keep_dims);
    if (shape_count(&rows.kept) == 0) {
        return end_call(&r, as_real(&r, sum_over(&r, node, axes, keep_dims)));
    }
    if (rows.terms == 0 || rows.terms <= correction) {
        refuse(&r, TACIT_INVALID, "%" PRId64 " values have no variance with a correction of %d",
               rows.terms, correction);
    }
    if (!call_ok(&r)) {
        return end_call(&r, node);
    }
    int64_t divisor = rows.terms - correction;
    graph_node *deviations = centred(&r, &rows, axes);
    windows sum = sum_of_squares(&r, deviations, axes, rows.terms);
    power mean = {1 / (double)divisor, 1, NEGATIVES_AS_ZERO, usual_scale(&r),
                  saturated_word(&r),  0};
    graph_node *value = power_of_sum(&r, &sum, mean);
    if (wants_gradient(&r, node)) {
        value = with_large_slope(&r, value, node, variance_slope(&r, deviations, divisor));
    }
    return end_call(&r, reshape(&r, value, rows.result));
}

tacit_tensor tacit_norm(tacit_tensor x, tacit_axes axes, bool keep_dims) {
    recorder r = begin_call("norm", x.party);
    graph_node *node = use(&r, x);
    reduction rows = begin_reduction(&r, node, axes, keep_dims);
    windows sum = sum_of_squares(&r, rows.x, axes, rows.terms);
    power root = {1, 0.5, NEGATIVES_AS_ZERO, usual_scale(&r), saturated_word(&r), 0};
    graph_node *value = power_of_sum(&r, &sum, root);
    if (wants_gradient(&r, node)) {
        /* No element exceeds the norm, so their quotient may fill the word. */
        power inverse = {1, -0.5, NEGATIVES_AS_ZERO, WORD_BITS - 1 - scale_of(node), LARGEST_WORD,
                         0};
        graph_node *direction = exact_product(&r, rows.x, power_of_sum(&r, &sum, inverse));
        value = with_slope(&r, value, node, rescale(&r, direction, GRADIENT_SCALE));
    }
    return end_call(&r, reshape(&r, value, rows.result));
}
