/* Clipping the rows' gradients, and adding them up exactly. docs/privacy.md has the argument. */
#ifndef SRC_DP_CLIP_H
#define SRC_DP_CLIP_H

#include "src/dp/per_row.h"

/* The scale of a row's gradient, or of its factors, once bounded. */
#define ROW_SCALE 19
/* Each value in them is cut to 2 to this power first. */
#define ROW_LIMIT_BITS 9

typedef struct {
    double norm;
    int64_t factor_scale; /* of what a row is multiplied by; the sums have ROW_SCALE more */
} clip_settings;

/* How much rounding can add to a row's norm if `values` of its gradient are kept as factors. */
double factoring_margin(clip_settings settings, int64_t values);

/* Clips each row over all `count` parts together, and sets sums[i] to the sum of part i over the
 * rows whose `weights`, booleans of shape [rows, 1], are true. Whatever words a row's gradient
 * holds, it adds a vector of norm at most settings.norm to the sums. */
void clip_and_sum(recorder *r, const row_gradients *parts, size_t count, graph_node *weights,
                  clip_settings settings, graph_node **sums);

#endif
