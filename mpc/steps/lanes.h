/* Several ring words at once. A backend defines STEP_LANES before including any step: its vector
 * width on a CPU, and 1 on a GPU, where threads are the lanes. */
#ifndef MPC_STEPS_LANES_H
#define MPC_STEPS_LANES_H

#include <string.h>

#include "mpc/step.h"

#ifndef STEP_LANES
#define STEP_LANES 1
#endif

#if STEP_LANES == 1
typedef uint64_t lanes;
typedef int64_t signed_lanes;
#else
typedef uint64_t lanes __attribute__((vector_size(8 * STEP_LANES)));
typedef int64_t signed_lanes __attribute__((vector_size(8 * STEP_LANES)));
#endif

/* The columns that one set of lanes covers. */
typedef struct {
    int64_t column, width;
} lane_span;

PORTABLE lane_span span_at(int64_t column, int64_t end) {
    lane_span span = {column, min_i64(STEP_LANES, end - column)};
    return span;
}

#define FOR_COLUMNS(at, part)                                                                      \
    for (lane_span at = span_at((part).begin, (part).end); (at).width > 0;                         \
         (at) = span_at((at).column + STEP_LANES, (part).end))

PORTABLE lanes splat(uint64_t word) {
    lanes zero = {0};
    return zero + word;
}

/* All ones where the lowest bit is set. */
PORTABLE lanes spread_bit(lanes value) {
    return splat(0) - (value & 1);
}

/* Reads words base + column * stride. */
PORTABLE lanes load_strided(step_operand from, int64_t base, int64_t stride, lane_span at) {
    int64_t first = base + at.column * stride;
#if STEP_LANES == 1
    return first < from.count ? from.words[first] : 0;
#else
    lanes value = {0};
    if (__builtin_expect(stride == 1 && at.width == STEP_LANES && first + STEP_LANES <= from.count,
                         1)) {
        memcpy(&value, from.words + first, sizeof value);
        return value;
    }
    if (stride == 0 || from.count == 0) {
        return splat(first < from.count ? from.words[first] : 0);
    }
    uint64_t words[STEP_LANES] = {0};
    for (int64_t lane = 0; lane < at.width; lane++) {
        int64_t index = first + lane * stride;
        words[lane] = index < from.count ? from.words[index] : 0;
    }
    memcpy(&value, words, sizeof value);
    return value;
#endif
}

PORTABLE void store_strided(step_operand to, int64_t base, int64_t stride, lane_span at,
                            lanes value) {
    int64_t first = base + at.column * stride;
#if STEP_LANES == 1
    if (first < to.count) {
        to.words[first] = value;
    }
#else
    if (__builtin_expect(stride == 1 && at.width == STEP_LANES && first + STEP_LANES <= to.count,
                         1)) {
        memcpy(to.words + first, &value, sizeof value);
        return;
    }
    uint64_t words[STEP_LANES];
    memcpy(words, &value, sizeof value);
    for (int64_t lane = 0; lane < at.width; lane++) {
        int64_t index = first + lane * stride;
        if (index < to.count) {
            to.words[index] = words[lane];
        }
    }
#endif
}

PORTABLE lanes load(step_operand from, int64_t base, lane_span at) {
    return load_strided(from, base, 1, at);
}

PORTABLE void store(step_operand to, int64_t base, lane_span at, lanes value) {
    store_strided(to, base, 1, at, value);
}

/* All ones at the lead party, so that a public term is added exactly once. */
PORTABLE uint64_t lead_mask(const mpc_step *step) {
    return step->lead ? UINT64_MAX : 0;
}

#endif
