/* Comparing y, which is x truncated, with a public threshold, once x + r has been opened.
 *
 * y - threshold - 1 is a public number minus (r >> shift), mod 2^(64 - shift). Its sign is the XOR
 * of their top bits and the borrow from below, and there is a borrow if the mask's lower bits are
 * the greater. Tables answer that for each digit, and AND gates merge the digits. All shares here
 * are XOR shares of planes, and the grids are 1 x plane_words. */
#ifndef MPC_STEPS_COMPARE_H
#define MPC_STEPS_COMPARE_H

#include "mpc/steps/truncate.h"

PORTABLE void swap_bit_blocks(lanes *rows, int size, uint64_t low_blocks) {
    for (int first = 0; first < PLANE_ROWS; first += 2 * size) {
        for (int row = first; row < first + size; row++) {
            lanes differing = ((rows[row] >> size) ^ rows[row + size]) & low_blocks;
            rows[row] ^= differing << size;
            rows[row + size] ^= differing;
        }
    }
}

/* Turns 64 rows of elements into their 64 planes. */
PORTABLE void transpose_bits(lanes *rows) {
    swap_bit_blocks(rows, 32, 0x00000000ffffffffU);
    swap_bit_blocks(rows, 16, 0x0000ffff0000ffffU);
    swap_bit_blocks(rows, 8, 0x00ff00ff00ff00ffU);
    swap_bit_blocks(rows, 4, 0x0f0f0f0f0f0f0f0fU);
    swap_bit_blocks(rows, 2, 0x3333333333333333U);
    swap_bit_blocks(rows, 1, 0x5555555555555555U);
}

/* The dealer's side. out = the table planes of r = in[0]. */
PORTABLE void step_deal_digit_tables(const mpc_step *step, step_part part) {
    int64_t shift = step->element.shift;
    FOR_COLUMNS (at, part) {
        lanes bits[PLANE_ROWS];
        for (int64_t row = 0; row < PLANE_ROWS; row++) {
            bits[row] = load(step->in[0], row * step->columns, at) >> shift;
        }
        transpose_bits(bits);
        int64_t plane = 0;
        for (int64_t digit = 0; digit < digit_count(shift); digit++) {
            lanes above[DIGIT_VALUES] = {splat(0)};
            int64_t values = 1;
            for (int64_t i = 0; i < digit_width(shift, digit); i++, values *= 2) {
                lanes bit = bits[digit * DIGIT_BITS + i];
                for (int64_t j = 0; j < values; j++) {
                    above[values + j] = above[j] & bit;
                    above[j] |= bit;
                }
            }
            for (int64_t j = 0; j < values - 1; j++) {
                store(step->out, plane++ * step->columns, at, above[j]);
            }
        }
        store(step->out, plane * step->columns, at, bits[compared_bits(shift)]);
    }
}

/* table[index] for each element, where the index has the planes `bits`. */
PORTABLE lanes pick_entry(const lanes *table, const lanes *bits) {
    lanes left[DIGIT_VALUES / 2];
    for (int64_t j = 0; j < DIGIT_VALUES / 2; j++) {
        left[j] = table[2 * j] ^ ((table[2 * j] ^ table[2 * j + 1]) & bits[0]);
    }
    for (int64_t i = 1; i < DIGIT_BITS; i++) {
        for (int64_t j = 0; j < DIGIT_VALUES >> (i + 1); j++) {
            left[j] = left[2 * j] ^ ((left[2 * j] ^ left[2 * j + 1]) & bits[i]);
        }
    }
    return left[0];
}

/* out = the digit planes, from in[0] = x + r and in[1] = the tables. The sign bits go into the
 * highest "greater", so that merging all digits gives [y > threshold]. */
PORTABLE void step_look_up_digits(const mpc_step *step, step_part part) {
    int64_t shift = step->element.shift;
    int64_t digits = digit_count(shift);
    int64_t words = step->columns;
    int64_t greater_planes[PLANE_ROWS / DIGIT_BITS];
    for (int64_t digit = 0; digit < digits; digit++) {
        greater_planes[digit] = greater_plane(digits, digit);
    }
    FOR_COLUMNS (at, part) {
        lanes bits[PLANE_ROWS];
        for (int64_t row = 0; row < PLANE_ROWS; row++) {
            lanes known = public_term(load(step->in[0], row * words, at), shift);
            bits[row] = (known - (uint64_t)step->element.threshold - 1) & (UINT64_MAX >> shift);
        }
        transpose_bits(bits);
        lanes signs = load(step->in[1], (table_planes(shift) - 1) * words, at) ^
                      (~bits[compared_bits(shift)] & lead_mask(step));
        bits[compared_bits(shift)] = splat(0);
        for (int64_t digit = 0; digit < digits; digit++) {
            int64_t entries = ((int64_t)1 << digit_width(shift, digit)) - 1;
            lanes at_least[DIGIT_VALUES + 1];
            at_least[0] = splat(lead_mask(step));
            for (int64_t j = 0; j < DIGIT_VALUES; j++) {
                int64_t plane = digit * (DIGIT_VALUES - 1) + j;
                at_least[j + 1] = j < entries ? load(step->in[1], plane * words, at) : splat(0);
            }
            lanes greater = pick_entry(at_least + 1, bits + digit * DIGIT_BITS);
            if (digit > 0) {
                lanes equal = greater ^ pick_entry(at_least, bits + digit * DIGIT_BITS);
                store(step->out, equal_plane(digit) * words, at, equal);
            }
            store(step->out, greater_planes[digit] * words, at,
                  digit == digits - 1 ? greater ^ signs : greater);
        }
    }
}

/* Within a group, counting down from its highest digit,
 *     greater = g0 ^ e0 g1 ^ e0 e1 g2 ^ e0 e1 e2 g3      equal = e0 e1 e2 e3.
 * Each factor is opened under a mask, so a product is a public combination of products of masks.
 * Those come in this order: for each group, every subset of the masks of the e's; then for each gj,
 * its mask times every subset of the masks of the e's before it. Subsets are bit sets. */
typedef struct {
    int64_t size, equals;
    int64_t equal_planes[MERGE_WIDTH], greater_planes[MERGE_WIDTH];
    int64_t merged_greater_plane;
} merge_group;

PORTABLE merge_group find_group(int64_t digits, int64_t group) {
    int64_t highest = group_start(digits, group + 1) - 1;
    merge_group found = {highest + 1 - group_start(digits, group),
                         group_equals(digits, group),
                         {0},
                         {0},
                         greater_plane(merge_groups(digits), group)};
    for (int64_t j = 0; j < found.size; j++) {
        found.equal_planes[j] = equal_plane(highest - j);
        found.greater_planes[j] = greater_plane(digits, highest - j);
    }
    return found;
}

/* The dealer's side. out = the products of the masks in[0]. */
PORTABLE void step_deal_merge(const mpc_step *step, step_part part) {
    int64_t digits = step->element.digits;
    int64_t words = step->columns;
    merge_group groups[MERGE_WIDTH];
    for (int64_t g = 0; g < merge_groups(digits); g++) {
        groups[g] = find_group(digits, g);
    }
    FOR_COLUMNS (at, part) {
        int64_t plane = 0;
        for (const merge_group *group = groups; group < groups + merge_groups(digits); group++) {
            lanes subsets[1 << MERGE_WIDTH] = {splat(UINT64_MAX)};
            for (int64_t j = 0; j < group->equals; j++) {
                lanes mask = load(step->in[0], group->equal_planes[j] * words, at);
                subsets[1 << j] = mask;
                for (int set = 1; set < 1 << j; set++) {
                    subsets[1 << j | set] = subsets[set] & mask;
                    store(step->out, plane++ * words, at, subsets[1 << j | set]);
                }
            }
            for (int64_t j = 1; j < group->size; j++) {
                lanes mask = load(step->in[0], group->greater_planes[j] * words, at);
                for (int set = 1; set < 1 << j; set++) {
                    store(step->out, plane++ * words, at, subsets[set] & mask);
                }
            }
        }
    }
}

/* A share of m times the product of the first `count` e's, from their opened values and shares of
 * m times each subset of their masks. */
PORTABLE lanes multiply_out(const lanes *subsets, const lanes *opened, int64_t count) {
    lanes terms[1 << MERGE_WIDTH];
    for (int set = 0; set < 1 << count; set++) {
        terms[set] = subsets[set];
    }
    for (int64_t j = count - 1; j >= 0; j--) {
        for (int set = 0; set < 1 << j; set++) {
            terms[set] = (terms[set] & opened[j]) ^ terms[1 << j | set];
        }
    }
    return terms[0];
}

/* out = the planes of one digit for each group.
 * in[0]: the opened planes    in[1]: their masks    in[2]: the masks' products
 * in[3]: the digit planes */
PORTABLE void step_merge_digits(const mpc_step *step, step_part part) {
    int64_t digits = step->element.digits;
    int64_t words = step->columns;
    merge_group groups[MERGE_WIDTH];
    for (int64_t g = 0; g < merge_groups(digits); g++) {
        groups[g] = find_group(digits, g);
    }
    FOR_COLUMNS (at, part) {
        int64_t plane = 0;
        for (int64_t g = 0; g < merge_groups(digits); g++) {
            const merge_group *group = &groups[g];
            lanes opened[MERGE_WIDTH] = {splat(0)};
            lanes subsets[1 << MERGE_WIDTH] = {splat(lead_mask(step))};
            for (int64_t j = 0; j < group->equals; j++) {
                opened[j] = load(step->in[0], group->equal_planes[j] * words, at);
                subsets[1 << j] = load(step->in[1], group->equal_planes[j] * words, at);
                for (int set = 1; set < 1 << j; set++) {
                    subsets[1 << j | set] = load(step->in[2], plane++ * words, at);
                }
            }
            lanes greater = load(step->in[3], group->greater_planes[0] * words, at);
            for (int64_t j = 1; j < group->size; j++) {
                int64_t start = group->greater_planes[j] * words;
                lanes with_mask[1 << (MERGE_WIDTH - 1)] = {load(step->in[1], start, at)};
                for (int set = 1; set < 1 << j; set++) {
                    with_mask[set] = load(step->in[2], plane++ * words, at);
                }
                greater ^= multiply_out(with_mask, opened, j) ^
                           (multiply_out(subsets, opened, j) & load(step->in[0], start, at));
            }
            store(step->out, group->merged_greater_plane * words, at, greater);
            if (g > 0) {
                store(step->out, equal_plane(g) * words, at,
                      multiply_out(subsets, opened, group->equals));
            }
        }
    }
}

#endif
