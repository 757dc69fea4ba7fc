/* One step's privacy loss, and its distribution on a grid.
 *
 * In units of the noise, the output z is N(0, 1) without the row. With it, z is N(shift, 1) with
 * chance `rate`. The loss is the log ratio of one world's density to the other's, in the first. */
#ifndef SRC_DP_PRV_LOSS_H
#define SRC_DP_PRV_LOSS_H

#include "src/dp/accountant.h"

typedef struct {
    double rate, shift;
    int64_t steps;
    bool with_row;        /* in the first world */
    double reach;         /* N(0, 1) is negligible beyond this */
    double z_low, z_high; /* and the first world outside these */
} step_loss;

/* Leaves out a chance of about `negligible` at each end. */
step_loss loss_of(gaussian_steps run, bool with_row, double negligible);
double loss_at(const step_loss *loss, double z);
double loss_least(const step_loss *loss);
double loss_most(const step_loss *loss);
/* How far rounding can misplace a loss. */
double loss_rounding(const step_loss *loss);
/* Of a loss that is `offset` above a grid point, the share that goes to the next point. */
double loss_upper_share(double offset, double spacing);

/* masses[i] lies at (first + i) * spacing. */
typedef struct {
    int64_t first, count;
    double *masses;
    double infinite_mass;
} loss_grid;

/* At every epsilon and in any composition, the grid's delta is at least the step's, once the grid
 * is moved up by loss_rounding. The caller frees the masses. Fails for lack of memory. */
bool loss_discretise(const step_loss *loss, double spacing, loss_grid *grid);

#endif
