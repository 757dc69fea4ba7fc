/* Using a secret bit b in arithmetic, once b XOR s has been opened for a uniform bit s: b is s
 * where the opened bit is 0, and 1 - s where it is 1. The grids are element_rows x plane_words. */
#ifndef MPC_STEPS_SELECT_H
#define MPC_STEPS_SELECT_H

#include "mpc/steps/truncate.h"

/* b * y, from y and s * y. */
PORTABLE lanes undo_bit_mask(lanes opened_bit, lanes y, lanes masked_y) {
    return masked_y + ((y - masked_y - masked_y) & spread_bit(opened_bit));
}

/* The dealer's side. out = the bits of the plane in[0], one to a word. */
PORTABLE void step_deal_bit_words(const mpc_step *step, step_part part) {
    FOR_COLUMNS (at, part) {
        store(step->out, part.row * step->columns, at, load(step->in[0], 0, at) >> part.row & 1);
    }
}

/* out = a share of b, from in[0] = the opened plane and in[1] = a share of s. */
PORTABLE void step_bits_to_words(const mpc_step *step, step_part part) {
    int64_t start = part.row * step->columns;
    FOR_COLUMNS (at, part) {
        lanes opened_bit = load(step->in[0], 0, at) >> part.row;
        lanes one = splat(1 & lead_mask(step));
        store(step->out, start, at, undo_bit_mask(opened_bit, one, load(step->in[1], start, at)));
    }
}

/* out = a share of b * (y - threshold), where y is x truncated.
 * in[0]: the opened plane    in[1]: a share of s    in[2]: x + r
 * in[3]: a share of s times r's parts               in[4]: a share of y */
PORTABLE void step_select(const mpc_step *step, step_part part) {
    mask_parts_row parts = find_mask_parts(step, step->in[3], part.row);
    uint64_t threshold = (uint64_t)step->element.threshold;
    int64_t start = part.row * step->columns;
    FOR_COLUMNS (at, part) {
        lanes opened = load(step->in[2], start, at);
        lanes known = public_term(opened, parts.shift) - threshold;
        lanes masked_y = known * load(step->in[1], start, at) + mask_term(&parts, opened, at);
        lanes y = load(step->in[4], start, at) - (threshold & lead_mask(step));
        lanes opened_bit = load(step->in[0], 0, at) >> part.row;
        store(step->out, start, at, undo_bit_mask(opened_bit, y, masked_y));
    }
}

#endif
