/* Truncation of x, once x + r has been opened for a uniform r.
 *
 * With c = x + r + 2^62 and |x| < 2^62, the sum wrapped exactly if top(r) is set and top(c) is not.
 * So x >> shift, rounded to a neighbour, is
 *     (c >> shift) - 2^(62 - shift) - (r >> shift) + 2^(64 - shift) (1 - top(c)) top(r),
 * which is linear in the mask's two parts, r >> shift and top(r). */
#ifndef MPC_STEPS_TRUNCATE_H
#define MPC_STEPS_TRUNCATE_H

#include "mpc/steps/lanes.h"
#include "mpc/steps/layout.h"

#define TRUNCATION_OFFSET ((uint64_t)1 << 62)

PORTABLE lanes public_term(lanes opened, int64_t shift) {
    return ((opened + TRUNCATION_OFFSET) >> shift) - (TRUNCATION_OFFSET >> shift);
}

/* Where one row's mask parts are: the high parts of all elements come first, then the tops. */
typedef struct {
    step_operand highs, tops;
    int64_t high_start, top_start, top_field, shift;
} mask_parts_row;

PORTABLE mask_parts_row find_mask_parts(const mpc_step *step, step_operand parts, int64_t row) {
    int64_t elements = step->element.elements;
    int64_t shift = step->element.shift;
    mask_parts_row found = {{parts.words, elements},
                            {parts.words + elements, parts.count - elements},
                            row * step->columns,
                            row / tops_per_word(shift) * step->columns,
                            row % tops_per_word(shift) * shift,
                            shift};
    return found;
}

PORTABLE lanes mask_term(const mask_parts_row *row, lanes opened, lane_span at) {
    lanes term = splat(0) - load(row->highs, row->high_start, at);
    if (row->shift) {
        lanes top = load(row->tops, row->top_start, at) >> row->top_field << (64 - row->shift);
        term += top & spread_bit(~(opened + TRUNCATION_OFFSET) >> 63);
    }
    return term;
}

/* The dealer's side. out = the parts of r = in[0], each times its bit of the plane in[1] if there
 * is one. The grid is top_rows x plane_words. */
PORTABLE void step_deal_mask_parts(const mpc_step *step, step_part part) {
    int64_t shift = step->element.shift;
    int64_t per_word = tops_per_word(shift);
    int64_t first_row = part.row * per_word;
    int64_t rows = min_i64(per_word, PLANE_ROWS - first_row);
    mask_parts_row to = find_mask_parts(step, step->out, first_row);
    FOR_COLUMNS (at, part) {
        lanes bits = step->in[1].count ? load(step->in[1], 0, at) : splat(UINT64_MAX);
        lanes tops = splat(0);
        for (int64_t i = 0; i < rows; i++) {
            int64_t start = (first_row + i) * step->columns;
            lanes mask = load(step->in[0], start, at) & spread_bit(bits >> (first_row + i));
            store(to.highs, start, at, mask >> shift);
            tops |= mask >> 63 << (i * shift);
        }
        if (shift) {
            store(to.tops, to.top_start, at, tops);
        }
    }
}

/* out = a share of x truncated, from in[0] = x + r and in[1] = a share of r's parts. The grid is
 * element_rows x plane_words. */
PORTABLE void step_truncate(const mpc_step *step, step_part part) {
    mask_parts_row parts = find_mask_parts(step, step->in[1], part.row);
    int64_t start = part.row * step->columns;
    FOR_COLUMNS (at, part) {
        lanes opened = load(step->in[0], start, at);
        lanes known = public_term(opened, parts.shift) & lead_mask(step);
        store(step->out, start, at, known + mask_term(&parts, opened, at));
    }
}

#endif
