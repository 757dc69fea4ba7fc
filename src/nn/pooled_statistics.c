/* A variance may need 2 * 62 bits, so none is ever formed. With w the blocks' shares of the rows,
 * the deviation is the norm of the vector of sqrt(w) * (block's mean - mean) and sqrt(w) * block's
 * deviation. That vector is linear in what the owners know, so each inputs its own term of it. The
 * norm is then taken in floating point: a secret power of two brings the vector near 1. */
#include "src/nn/pooled_statistics.h"

#include <inttypes.h>
#include <math.h>

#include "src/math/math.h"

/* The vector's words are at most 2^WORD_BITS, with a bit to spare for rounding. */
#define WORD_BITS ((int64_t)61)
/* Of values near 1. */
#define UNIT_SCALE ((int64_t)28)

/* Inputs are below 2^this. */
static int64_t limit_bits(const recorder *r) {
    return 62 - 2 * r->party->frac_bits;
}

static int64_t fine_scale(const recorder *r) {
    return WORD_BITS - 1 - limit_bits(r);
}

/* x / 2^bits, with the same words. */
static graph_node *move_point(recorder *r, graph_node *x, int64_t bits) {
    return multiply_at_scale(r, x, public_word(r, TACIT_REAL, bits, 1), x->spec.scale + bits);
}

static graph_node *rounded_product(recorder *r, graph_node *a, graph_node *b) {
    return rescale(r, multiply_at_scale(r, a, b, UNIT_SCALE), UNIT_SCALE);
}

/* How many of the words 2^first, 2^(first + step), ... are below x's. */
static graph_node *count_powers(recorder *r, graph_node *x, int64_t first, int64_t step,
                                int64_t count) {
    graph_node *total = integer_word(r, 0);
    for (int64_t i = 0; i < count; i++) {
        total = add(r, total, above(r, x, (int64_t)1 << (first + i * step)));
    }
    return total;
}

/* 2^(most - exponent), for integers from 0 to `most`. */
static graph_node *falling_power(recorder *r, graph_node *exponent, int64_t most) {
    graph_node *power = integer_word(r, (int64_t)1 << most);
    for (int64_t i = 0; i < most; i++) {
        graph_node *half = integer_word(r, (int64_t)1 << (most - i - 1));
        power = subtract(r, power, multiply(r, above(r, exponent, i), half));
    }
    return power;
}

/* Row 0 is the block's term of the mean, and the other rows are its term of the vector. */
static long double term_of(const block_moments *blocks, size_t count, size_t own, int64_t rows,
                           size_t row, int64_t column) {
    const block_moments *block = &blocks[own];
    long double share = (long double)block->rows / (long double)rows;
    if (row == 0) {
        return share * block->means[column];
    }
    if (row > count) {
        return row - count - 1 == own ? sqrtl(share) * block->deviations[column] : 0;
    }
    const block_moments *other = &blocks[row - 1];
    if (other->first_column != block->first_column || other->columns != block->columns) {
        return 0;
    }
    return sqrtl((long double)other->rows / (long double)rows) * ((other == block) - share) *
           block->means[column];
}

/* An input has F fraction bits, so each term goes in as two: its half, and the remainder. */
static graph_node *input_terms(recorder *r, const block_moments *blocks, size_t count, size_t own,
                               int64_t rows) {
    const block_moments *block = &blocks[own];
    int frac_bits = (int)r->party->frac_bits, gain = (int)fine_scale(r) - frac_bits;
    tacit_shape shape = TACIT_SHAPE(2 * (int64_t)count + 1, block->columns);
    int64_t size = tacit_acts_for(r->party, block->owner) ? shape_count(&shape) : 0;
    double *halves = calloc(2 * (size_t)size + 1, sizeof *halves);
    if (!halves) {
        return refuse_no_memory(r);
    }
    double *remainders = halves + size;
    for (int64_t i = 0; i < size; i++) {
        long double term =
            term_of(blocks, count, own, rows, (size_t)(i / block->columns), i % block->columns);
        halves[i] = ldexp(rint(ldexp((double)term / 2, frac_bits)), -frac_bits);
        remainders[i] = (double)ldexpl(term - 2 * halves[i], gain);
    }
    graph_node *half = use(r, tacit_input(r->party, "statistics", block->owner, shape, halves));
    graph_node *remainder =
        use(r, tacit_input(r->party, "statistics", block->owner, shape, remainders));
    free(halves);
    half = rescale(r, half, fine_scale(r));
    return add(r, add(r, half, half), move_point(r, remainder, gain));
}

/* square * 4^(exponent - F), with the square in (1/4, 1]. */
typedef struct {
    graph_node *square, *exponent;
} squared_norm;

static squared_norm norm_of_columns(recorder *r, graph_node *vector) {
    int64_t frac_bits = r->party->frac_bits, last_place = fine_scale(r) - frac_bits;
    graph_node *largest = max_over(r, maximum(r, vector, negate(r, vector)), TACIT_AXES(0), false);
    int64_t octaves = WORD_BITS - last_place;
    graph_node *exponent = count_powers(r, largest, last_place, 1, octaves);
    graph_node *stretched = multiply(r, vector, falling_power(r, exponent, octaves));
    graph_node *unit = rescale(r, move_point(r, stretched, WORD_BITS - fine_scale(r)), UNIT_SCALE);
    graph_node *square = sum_over(r, rounded_product(r, unit, unit), TACIT_AXES(0), false);

    graph_node *varies = above(r, exponent, 0);
    square = choose(r, varies, square, rescale(r, integer_word(r, 1), UNIT_SCALE));
    exponent = choose(r, varies, exponent, integer_word(r, frac_bits));

    /* The exponent shows in the factor's words, so it must follow from the norm alone, and not from
     * how the owners' terms make it up. */
    int64_t most = 1;
    while ((int64_t)1 << 2 * most < shape_of(vector).dims[0]) {
        most++;
    }
    graph_node *extra = count_powers(r, square, UNIT_SCALE, 2, most);
    square = multiply(r, square, falling_power(r, add(r, extra, extra), 2 * most));
    return (squared_norm){rescale(r, move_point(r, square, 2 * most), UNIT_SCALE),
                          add(r, exponent, extra)};
}

/* One Newton step, since a row may lie thousands of deviations from the mean. */
static graph_node *precise_rsqrt(recorder *r, graph_node *x, int64_t scale) {
    graph_node *guess = rescale(r, scaled_rsqrt(r, x, UNIT_SCALE), UNIT_SCALE);
    graph_node *nearly_one = rounded_product(r, rounded_product(r, x, guess), guess);
    graph_node *twice = rounded_product(r, guess, subtract(r, integer_word(r, 3), nearly_one));
    return rescale(r, move_point(r, twice, 1), scale);
}

static tacit_tensor kept(recorder *r, graph_node *x, tacit_shape shape) {
    x = reshape(r, x, shape);
    return call_ok(r) ? tensor_keep_for_good(handle_create(r->party, x)) : tensor_failed(r->party);
}

standardizer standardizer_fit(tacit_party *party, const block_moments *blocks, size_t count,
                              int64_t rows, tacit_shape row_shape) {
    recorder r = begin_call("standardize", party);
    int64_t frac_bits = party->frac_bits, columns = shape_count(&row_shape);
    /* No row is further than sqrt(rows) deviations from the mean. */
    if (sqrt((double)rows) + 2 >= ldexp(1, (int)frac_bits - 1)) {
        refuse(&r, TACIT_OUT_OF_RANGE, "%" PRId64 " rows need more than %" PRId64 " fraction bits",
               rows, frac_bits);
    }
    graph_node *terms = integer_word(&r, 0);
    for (size_t i = 0; call_ok(&r) && i < count; i++) {
        int64_t before = blocks[i].first_column, after = columns - before - blocks[i].columns;
        graph_node *own = input_terms(&r, blocks, count, i, rows);
        terms = add(&r, terms, pad(&r, own, 1, before, after, NULL));
    }
    graph_node *mean = slice(&r, terms, 0, 0, 1, 1);
    squared_norm norm = norm_of_columns(&r, slice(&r, terms, 0, 1, 2 * (int64_t)count, 1));

    /* Rounding may push the deviation just past the inputs' limit. */
    int64_t top = limit_bits(&r) + 1;
    graph_node *shift = move_point(&r, falling_power(&r, norm.exponent, top + frac_bits), top);
    /* As many bits as the factor's word has left. */
    graph_node *mantissa = precise_rsqrt(&r, norm.square, min_i64(frac_bits - 3, 18));
    graph_node *factor = multiply_at_scale(&r, mantissa, shift, mantissa->spec.scale + top);

    standardizer fitted;
    fitted.mean = kept(&r, mean, row_shape);
    fitted.factor = kept(&r, factor, row_shape);
    fitted.centre = kept(&r, rescale(&r, mean, frac_bits), row_shape);
    fitted.shift = kept(&r, shift, row_shape);
    fitted.mantissa = kept(&r, mantissa, row_shape);
    end_call_without_result(&r);
    return fitted;
}

tacit_status standardizer_compute(const standardizer *fitted) {
    tacit_tensor all[] = {fitted->mean, fitted->factor, fitted->centre, fitted->shift,
                          fitted->mantissa};
    return tacit_eval(all, sizeof all / sizeof *all);
}

tacit_tensor standardizer_apply(const standardizer *fitted, tacit_tensor x) {
    recorder r = begin_call("standardize", x.party);
    int64_t scale = call_ok(&r) ? r.party->frac_bits : 0;
    graph_node *centred = subtract(&r, use(&r, x), use(&r, fitted->centre));
    graph_node *near = multiply_at_scale(&r, centred, use(&r, fitted->shift), scale);
    graph_node *result = multiply_at_scale(&r, near, use(&r, fitted->mantissa), scale);
    return end_call(&r, rescale(&r, result, scale));
}
