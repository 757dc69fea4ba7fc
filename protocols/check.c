/* Every value that could have grown to 2^62 is compared with that bound. A sum of two cannot have
 * wrapped past it, but a product or a long sum can. Those are therefore repeated on residues of
 * 2^k - 1, which are too small to wrap. That exposes an error of w 2^64 unless 2^k - 1 divides w.
 *
 * Each value has a public bound on its size, which spares most tests after a truncation. */
#include "protocols/check.h"

#include "protocols/protocols.h"

static int64_t bits_to_count(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

static int64_t settled_bits(const mpc_value *x) {
    return max_i64(x->magnitude_bits - surplus_bits(x), 0);
}

/* The words of x as integers, or with `shift` bits to drop. All such share x's opening. */
static mpc_value *words_of(lowering *l, mpc_value *x, int64_t shift) {
    mpc_value *words = value_of_words(l, x->words, x->known, shift);
    words->settled_scale = 0;
    if (x->known == KNOWN_TO_NONE) {
        words->opening = opening_of(l, x);
        words->has_opening = true;
    }
    return words;
}

static mpc_value *total_of(lowering *l, const mpc_value *x) {
    node_spec spec = {.shape = TACIT_SCALAR, .axis = {1, x->words.words, 1, 0}};
    return lower_sum(l, &spec, x);
}

/* Comparisons wrap around the ring: the first less the second is 1 within the bound, and 0 or -1
 * elsewhere. */
static void require_below(lowering *l, range_tally *tally, mpc_value *x, int64_t bits) {
    if (x->words.words == 0) {
        return;
    }
    int64_t bound = (int64_t)1 << max_i64(bits, 0);
    mpc_value *words = words_of(l, x, 0);
    mpc_value *past_low = total_of(l, lower_above(l, words, -bound));
    mpc_value *past_high = total_of(l, lower_above(l, words, bound - 1));
    mpc_value *misses = lower_mix(l, past_high, 1, past_low, UINT64_MAX);
    tally->misses = tally->misses ? lower_mix(l, tally->misses, 1, misses, 1) : misses;
    tally->tested += x->words.words;
    x->magnitude_bits = max_i64(bits, 0);
}

/* The sum of x's digits in base 2^k, which is below 2^(k + 5) and equals x mod 2^k - 1. */
static mpc_value *residue(lowering *l, mpc_value *x, int64_t k) {
    mpc_value *sum = words_of(l, x, 0);
    for (int64_t shift = k; shift < VALUE_BITS; shift += k) {
        mpc_value *high = lower_settle(l, words_of(l, x, shift));
        sum = lower_mix(l, sum, 1, high, 1 - ((uint64_t)1 << k));
    }
    return sum;
}

/* Dividing by an odd number in the ring gives a small word only if the division is exact. */
static void require_congruent(lowering *l, range_tally *tally, mpc_value *result,
                              const mpc_value *repeated, int64_t k) {
    uint64_t inverse = 0; /* of 2^k - 1, as a geometric series */
    for (int64_t shift = 0; shift < 64; shift += k) {
        inverse -= (uint64_t)1 << shift;
    }
    require_below(l, tally, result, VALUE_BITS);
    mpc_value *quotient = lower_mix(l, repeated, inverse, residue(l, result, k), -inverse);
    require_below(l, tally, quotient, VALUE_BITS - k);
}

/* Leaves room for `terms` products of two residues below 2^60. */
static int64_t residue_bits(int64_t terms) {
    return (60 - bits_to_count(terms)) / 2 - 5;
}

void check_product(lowering *l, range_tally *tally, const mpc_product *product, mpc_value *left,
                   mpc_value *right, mpc_value *result) {
    product_sizes sizes;
    product_measure(product, &sizes);
    int64_t bits = settled_bits(left) + settled_bits(right) + bits_to_count(sizes.depth);
    result->magnitude_bits = min_i64(bits, VALUE_BITS);
    if (bits < VALUE_BITS || bits == max_i64(settled_bits(left), settled_bits(right))) {
        return;
    }
    int64_t k = residue_bits(sizes.depth);
    mpc_value *left_residue = residue(l, lower_settle(l, left), k);
    mpc_value *right_residue = left == right ? left_residue : residue(l, lower_settle(l, right), k);
    require_congruent(l, tally, result, lower_product(l, product, left_residue, right_residue), k);
}

static void check_sum(lowering *l, range_tally *tally, const graph_node *node,
                      mpc_value *const *values) {
    node_spec spec = node->spec;
    mpc_value *x = values[node->inputs[0]->place];
    mpc_value *result = values[node->place];
    int64_t terms = spec.op == OP_SUM ? spec.axis.length : spec.axis.taken;
    result->magnitude_bits = min_i64(x->magnitude_bits + bits_to_count(terms), VALUE_BITS);
    if (result->magnitude_bits < VALUE_BITS) {
        return;
    }
    int64_t k = residue_bits(1) - max_i64(bits_to_count(terms) - 30, 0);
    mpc_value *residues = residue(l, x, k);
    spec.scale = 0;
    mpc_value *repeated = spec.op == OP_SUM
                              ? lower_sum(l, &spec, residues)
                              : lower_indexed(l, &spec, residues, values[node->inputs[1]->place]);
    require_congruent(l, tally, result, repeated, k);
}

/* The size of an operand once it has the result's scale. */
static int64_t bits_at_scale(lowering *l, range_tally *tally, mpc_value *x, int64_t scale) {
    int64_t gained = scale - x->scale;
    if (gained > 0 && x->magnitude_bits + gained >= VALUE_BITS) {
        require_below(l, tally, x, VALUE_BITS - gained);
    }
    return min_i64(max_i64(x->magnitude_bits + gained, 0), VALUE_BITS);
}

void check_node(lowering *l, range_tally *tally, const graph_node *node, mpc_value *const *values) {
    const node_spec *spec = &node->spec;
    mpc_value *result = values[node->place];
    if (spec->type == TACIT_BOOLEAN) {
        result->magnitude_bits = 0;
    }
    if (spec->type == TACIT_BOOLEAN || node->input_count == 0 || spec->op == OP_PRODUCT) {
        return;
    }
    if (spec->op == OP_SUM || spec->op == OP_SPREAD) {
        check_sum(l, tally, node, values);
        return;
    }
    if (spec->op == OP_SHIFT) {
        mpc_value *x = values[node->inputs[0]->place];
        result->magnitude_bits = bits_at_scale(l, tally, x, spec->threshold);
        return;
    }
    int64_t bits = 0;
    for (int32_t i = 0; i < (spec->op == OP_TAKE ? 1 : node->input_count); i++) {
        bits =
            max_i64(bits, bits_at_scale(l, tally, values[node->inputs[i]->place], result->scale));
    }
    /* A gate can double a magnitude too: 4 XOR -4 is -8. */
    bool adds = spec->op == OP_AND || spec->op == OP_XOR || spec->op == OP_ADD ||
                spec->op == OP_SUBTRACT || spec->op == OP_DIFFERENCE ||
                (spec->op == OP_EXCESS && spec->threshold < 0);
    bits = max_i64(bits, adds ? bits_to_count(llabs(spec->threshold)) : 0) + adds;
    if (adds && bits >= VALUE_BITS) {
        require_below(l, tally, result, VALUE_BITS);
    } else {
        result->magnitude_bits = bits;
    }
}

mpc_value *check_verdict(lowering *l, const range_tally *tally) {
    return tally->misses ? lower_above(l, tally->misses, -tally->tested) : NULL;
}
