/* Roots and quotients are approximate, so each is checked by exact arithmetic that cannot wrap. A
 * row whose check fails adds nothing. The bound thus rests on this file alone. */
#include "src/dp/clip.h"

#include <math.h>

#include "src/math/math.h"
#include "src/math/words.h"

/* Squares are below 2^56, so this many add up to 2^60. */
#define GROUP_BITS 4
#define GROUP ((int64_t)1 << GROUP_BITS)
/* Above the root of any such sum, and small enough that a product of two is in range. */
#define LARGEST_ROOT ((int64_t)5 << 28)
/* An approximation is moved to the safe side by this fraction, and by this many units. */
#define SAFETY_BITS 11
#define SAFETY_UNITS 4
/* A norm is measured in units of about 2^-14 C and, for rows too long for that, 4 C. */
#define FINE_UNIT_BITS 14
#define COARSE_UNIT_STEP 16

/* Integers that stand for words / 2^scale. */
typedef struct {
    graph_node *words;
    int64_t scale;
} scaled_words;

/* At least x / 2^bits. */
static graph_node *shifted_up(recorder *r, graph_node *x, int64_t bits) {
    if (bits <= 0) {
        return multiply(r, x, integer_word(r, (int64_t)1 << -bits));
    }
    return add(r, rescale(r, with_scale(r, x, bits), 0), integer_word(r, 1));
}

/* Right for all 2^64 words. The rescale keeps the comparisons apart from any truncation, so that
 * they see the whole word. They then err only within the limit of 2^63, where the clip gives -x;
 * and doubling takes that back within the limit. */
static graph_node *bounded(recorder *r, graph_node *x) {
    int64_t limit = (int64_t)1 << (ROW_LIMIT_BITS + ROW_SCALE - 1);
    x = rescale(r, x, ROW_SCALE - 1);
    graph_node *inside = subtract(r, excess(r, x, -limit), excess(r, x, limit));
    return rescale(r, subtract(r, inside, public_word(r, TACIT_REAL, ROW_SCALE - 1, limit)),
                   ROW_SCALE);
}

/* At least each row's squared norm, as [rows, 1], and about 2^60 at most. */
static scaled_words squared_norm(recorder *r, graph_node *x) {
    int64_t rows = shape_of(x).dims[0];
    int64_t scale = (int64_t)2 * ROW_SCALE;
    graph_node *terms = with_scale(r, multiply_at_scale(r, x, x, scale), 0);
    while (call_ok(r)) {
        int64_t length = shape_of(terms).dims[1];
        int64_t groups = divide_up(length, GROUP);
        terms = pad(r, terms, 1, 0, groups > 1 ? groups * GROUP - length : 0, NULL);
        terms = reshape(r, terms, TACIT_SHAPE(rows, groups, groups > 1 ? GROUP : length));
        terms = sum_over(r, terms, TACIT_AXES(2), false);
        if (groups == 1) {
            break;
        }
        terms = shifted_up(r, terms, GROUP_BITS);
        scale -= GROUP_BITS;
    }
    return (scaled_words){terms, scale};
}

static graph_node *safety(recorder *r, graph_node *x) {
    return add(r, shifted_up(r, x, SAFETY_BITS), integer_word(r, SAFETY_UNITS));
}

/* At least the root, and at most LARGEST_ROOT. */
static graph_node *upper_root(recorder *r, graph_node *square) {
    graph_node *guess = scaled_sqrt(r, square, 0);
    graph_node *root = clip(r, add(r, guess, safety(r, guess)), 0, LARGEST_ROOT);
    graph_node *enough = above(r, subtract(r, multiply(r, root, root), square), -1);
    return choose(r, enough, root, integer_word(r, LARGEST_ROOT));
}

/* One part's bounded tensors, and at least its norm. */
typedef struct {
    graph_node *tensors[2];
    scaled_words norm;
} bounded_part;

/* All roots are taken together, as the columns of one tensor. */
static void bound_parts(recorder *r, const row_gradients *parts, size_t count,
                        bounded_part *bounded_parts) {
    graph_node **squares = calloc(2 * count + 1, sizeof(graph_node *));
    if (!squares) {
        refuse_no_memory(r);
        return;
    }
    int32_t columns = 0;
    for (size_t i = 0; i < count; i++) {
        for (int k = 0; k < (parts[i].whole ? 1 : 2); k++) {
            graph_node *x = bounded(r, parts[i].whole ? parts[i].whole : parts[i].factors[k]);
            scaled_words square = squared_norm(r, x);
            bounded_parts[i].tensors[k] = x;
            bounded_parts[i].norm.scale += square.scale / 2;
            squares[columns++] = square.words;
        }
    }
    graph_node *roots = upper_root(r, concat(r, squares, columns, 1));
    columns = 0;
    for (size_t i = 0; call_ok(r) && i < count; i++) {
        graph_node *root = slice(r, roots, 1, columns++, 1, 1);
        bounded_parts[i].norm.words =
            parts[i].whole ? root : multiply(r, root, slice(r, roots, 1, columns++, 1, 1));
    }
    free(squares);
}

/* At least the norm, in units of 2^-unit_scale; or at least 2^cap_bits of them, and not much more.
 */
static graph_node *capped_norm(recorder *r, scaled_words norm, int64_t unit_scale,
                               int64_t cap_bits) {
    int64_t dropped = min_i64(norm.scale - unit_scale, 60);
    graph_node *words = norm.words;
    if (cap_bits + dropped < 61) {
        words = subtract(r, words, excess(r, words, (int64_t)1 << (cap_bits + dropped)));
    }
    return shifted_up(r, words, dropped);
}

/* Words at factor_scale, up to 1, that take each row's norm down to the limit or to 0. */
static graph_node *factor_in_units(recorder *r, const bounded_part *parts, size_t count,
                                   clip_settings settings, int64_t unit_scale) {
    int64_t cap_bits = (int64_t)floor(30 - log2((double)count) / 2);
    for (size_t i = 0; i < count; i++) {
        unit_scale = min_i64(unit_scale, parts[i].norm.scale + cap_bits);
    }
    graph_node *square = integer_word(r, 0);
    for (size_t i = 0; i < count; i++) {
        graph_node *norm = capped_norm(r, parts[i].norm, unit_scale, cap_bits);
        square = add(r, square, multiply(r, norm, norm));
    }
    graph_node *norm = upper_root(r, square);
    int64_t limit = (int64_t)ldexp(settings.norm, (int)(unit_scale + settings.factor_scale));
    graph_node *guess = scaled_divide(r, integer_word(r, limit), norm, 0);
    graph_node *factor =
        clip(r, subtract(r, guess, safety(r, guess)), 0, ldexp(1, (int)settings.factor_scale));
    graph_node *too_long = above(r, multiply(r, factor, norm), limit);
    graph_node *capped = above(r, norm, ((int64_t)1 << cap_bits) - 1);
    return choose(r, capped, integer_word(r, 0), choose(r, too_long, integer_word(r, 0), factor));
}

static graph_node *clip_factor(recorder *r, const bounded_part *parts, size_t count,
                               clip_settings settings) {
    int64_t fine = FINE_UNIT_BITS - ilogb(settings.norm);
    return maximum(r, factor_in_units(r, parts, count, settings, fine),
                   factor_in_units(r, parts, count, settings, fine - COARSE_UNIT_STEP));
}

/* The sum over the rows of the outer products of a's and b's, not rounded. */
static graph_node *sum_of_outer_products(recorder *r, graph_node *a, graph_node *b) {
    node_spec spec = spec_for(OP_PRODUCT, TACIT_SHAPE(shape_of(a).dims[1], shape_of(b).dims[1]),
                              TACIT_REAL, a->spec.scale + b->spec.scale);
    spec.product.kind = PRODUCT_MATMUL;
    spec.product.matmul =
        (matmul_shape){1, spec.shape.dims[0], shape_of(a).dims[0], spec.shape.dims[1], 0, 0, 1, 0};
    return record(r, &spec, (graph_node *[]){a, b}, 2);
}

/* Of two factors, the shorter one takes the row's factor, and is rounded by less than a unit. */
static graph_node *weighted_sum(recorder *r, const row_gradients *part, const bounded_part *bound,
                                graph_node *factor) {
    if (part->whole) {
        return reshape(r, sum_of_outer_products(r, factor, bound->tensors[0]),
                       shape_of(part->gradient));
    }
    graph_node *sides[] = {bound->tensors[0], bound->tensors[1]};
    int shorter = count_of(sides[1]) < count_of(sides[0]);
    sides[shorter] = multiply_at_scale(r, sides[shorter], factor, factor->spec.scale);
    return arrange_like_gradient(r, part, sum_of_outer_products(r, sides[0], sides[1]));
}

double factoring_margin(clip_settings settings, int64_t values) {
    return ldexp(sqrt((double)values), (int)(ROW_LIMIT_BITS - settings.factor_scale));
}

void clip_and_sum(recorder *r, const row_gradients *parts, size_t count, graph_node *weights,
                  clip_settings settings, graph_node **sums) {
    bounded_part *bounded_parts = calloc(count + 1, sizeof *bounded_parts);
    if (!bounded_parts) {
        refuse_no_memory(r);
        return;
    }
    int64_t factored = 0;
    for (size_t i = 0; i < count; i++) {
        factored += parts[i].whole ? 0 : count_of(parts[i].product);
    }
    settings.norm = (settings.norm - factoring_margin(settings, factored)) * (1 - 0x1p-40);
    bound_parts(r, parts, count, bounded_parts);
    graph_node *factor = placeholder();
    if (call_ok(r)) {
        factor = multiply(r, clip_factor(r, bounded_parts, count, settings), weights);
        factor = with_scale(r, factor, settings.factor_scale);
    }
    for (size_t i = 0; call_ok(r) && i < count && bounded_parts[i].tensors[0]; i++) {
        sums[i] = weighted_sum(r, &parts[i], &bounded_parts[i], factor);
    }
    free(bounded_parts);
}
