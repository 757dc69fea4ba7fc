/* Multiplying by public numbers.
 *
 * An input may fill all but F of the 62 usable bits, so a factor gets F significant bits, wherever
 * its point lies. That alone would leave 1e9 / 3 wrong by thousands. So what remains of the factor
 * gets F bits of its own, in a second product. */
#include <math.h>

#include "src/tensor/nodes.h"

/* Keeps the surplus of a product within what truncation can drop. */
#define MAX_FACTOR_SCALE 56

double largest_factor(const double *factors, int64_t count) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = fmax(largest, fabs(factors[i]));
    }
    return largest;
}

/* Factors that need only one product: the fewer bits they take, the less there is to drop. */
static graph_node *times_short_factors(recorder *r, graph_node *x, tacit_shape shape,
                                       int64_t *words, int64_t scale, int64_t result_scale) {
    int64_t count = shape_count(&shape);
    uint64_t used_bits = (uint64_t)1 << scale;
    for (int64_t i = 0; i < count; i++) {
        used_bits |= (uint64_t)words[i];
    }
    int spare = __builtin_ctzll(used_bits);
    for (int64_t i = 0; i < count; i++) {
        words[i] /= (int64_t)1 << spare;
    }
    scale -= spare;
    graph_node *factors = public_words(r, shape, TACIT_REAL, scale, words);
    int64_t product_scale = x->spec.scale + scale;
    /* A surplus may linger only if it is no larger than any other product's, since sums widen their
     * other operands to match it. */
    if (scale <= r->party->frac_bits && product_scale >= result_scale) {
        return multiply_at_scale(r, x, factors, result_scale);
    }
    return rescale(r, multiply_at_scale(r, x, factors, product_scale), result_scale);
}

static graph_node *times_long_factors(recorder *r, graph_node *x, tacit_shape shape,
                                      const int64_t *high, const int64_t *low, int64_t scale,
                                      int64_t result_scale) {
    int64_t product_scale = x->spec.scale + scale;
    graph_node *high_factors = public_words(r, shape, TACIT_REAL, scale, high);
    graph_node *low_factors = public_words(r, shape, TACIT_REAL, scale + r->party->frac_bits, low);
    graph_node *coarse = multiply_at_scale(r, x, high_factors, product_scale);
    graph_node *fine =
        rescale(r, multiply_at_scale(r, x, low_factors, product_scale), product_scale);
    return rescale(r, add(r, coarse, fine), result_scale);
}

graph_node *times_factors(recorder *r, graph_node *x, tacit_shape shape, const double *factors) {
    if (!call_ok(r)) {
        return placeholder();
    }
    int64_t count = shape_count(&shape);
    int64_t *high = calloc(2 * (size_t)count + 1, sizeof *high);
    if (!high) {
        return refuse_no_memory(r);
    }
    int64_t *low = high + count;
    int frac_bits = (int)r->party->frac_bits;
    int exponent = 0;
    frexp(largest_factor(factors, count), &exponent);
    int scale = (int)min_i64(frac_bits + max_i64(-exponent, 0), MAX_FACTOR_SCALE);
    bool has_low = false;
    for (int64_t i = 0; i < count; i++) {
        double scaled = ldexp(factors[i], scale);
        high[i] = llrint(scaled);
        low[i] = llrint(ldexp(scaled - (double)high[i], frac_bits));
        has_low = has_low || low[i] != 0;
    }
    int64_t result_scale = max_i64(x->spec.scale, frac_bits);
    graph_node *result = has_low ? times_long_factors(r, x, shape, high, low, scale, result_scale)
                                 : times_short_factors(r, x, shape, high, scale, result_scale);
    free(high);
    return result;
}
