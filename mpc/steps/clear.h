/* The non-linear operations on values that one party knows. The grid is one row. */
#ifndef MPC_STEPS_CLEAR_H
#define MPC_STEPS_CLEAR_H

#include "mpc/steps/lanes.h"

/* Drops `shift` bits, at least one, rounding to the nearest and ties to even, as inputs are. */
PORTABLE void step_clear_round(const mpc_step *step, step_part part) {
    int64_t shift = step->element.shift;
    FOR_COLUMNS (at, part) {
        lanes x = load(step->in[0], 0, at);
        lanes raised = x + (((uint64_t)1 << (shift - 1)) - 1) + (x >> shift & 1);
        store(step->out, 0, at, (lanes)((signed_lanes)raised >> shift));
    }
}

/* out = [in[0] > threshold] */
PORTABLE void step_clear_above(const mpc_step *step, step_part part) {
    FOR_COLUMNS (at, part) {
        lanes excess = load(step->in[0], 0, at) - (uint64_t)step->element.threshold;
        store(step->out, 0, at, ~(excess - 1) >> 63);
    }
}

/* out = max(in[0] - threshold, 0) */
PORTABLE void step_clear_excess(const mpc_step *step, step_part part) {
    FOR_COLUMNS (at, part) {
        lanes excess = load(step->in[0], 0, at) - (uint64_t)step->element.threshold;
        store(step->out, 0, at, excess & spread_bit(~(excess - 1) >> 63));
    }
}

#endif
