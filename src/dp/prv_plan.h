/* Chooses the grid on which losses are summed. A poor plan loosens epsilon but never lowers it. */
#ifndef SRC_DP_PRV_PLAN_H
#define SRC_DP_PRV_PLAN_H

#include "src/dp/prv_loss.h"

/* The part of delta that each truncation may cost. */
#define PRV_NEGLIGIBLE_SHARE 1e-5

typedef struct {
    double spacing;
    int64_t start, size; /* the window of the sum, in grid points; size is a power of two, or 0 */
    double tilt;         /* masses are weighted by e^(tilt * loss) while they are convolved */
    double tail_tilt;    /* gives a good Chernoff bound above the window */
} prv_plan;

typedef enum { PRV_COARSE, PRV_FINE } prv_effort;

/* The size is 0 if no grid fits. Fails for lack of memory. */
bool prv_make_plan(const step_loss *losses, size_t count, double delta, prv_effort effort,
                   prv_plan *plan);

#endif
