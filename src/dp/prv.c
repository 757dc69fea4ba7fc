/* delta(epsilon) is the mean of max(0, 1 - e^(epsilon - L)), where L sums the steps' losses. Every
 * approximation here raises it: the grid, the tails that are cut off and counted whole, the mass
 * that wraps round the window, and a bound on the FFT's rounding.
 *
 * That rounding is relative to the bulk of the distribution, and delta lies in its far tail. So the
 * masses are tilted toward the tail for the convolution, which commutes with that. */
#include "src/dp/prv.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "src/dp/prv_convolve.h"
#include "src/dp/prv_plan.h"

#define LEAST_DELTA 1e-100
#define LEAST_SIGMA 1e-6
/* Relative allowances for the sums and exponentials outside the FFT. */
#define STEP_ROUNDING (0x1p18L * LDBL_EPSILON)
#define DELTA_ROUNDING 1e-8

/* The summed loss has mass tilted[n mod size] * e^(log_scale - tilt * loss) at grid point n. */
typedef struct {
    prv_plan plan;
    long double *tilted;
    long double log_scale;
    long double log_tail_moment; /* the same scale for the plan's tail_tilt */
    double tilted_error;         /* in Euclidean norm */
    double infinite_mass;
    double misplacement;
} composition;

static long double *cell_of(const composition *sum, int64_t point) {
    return &sum->tilted[(uint64_t)point % (uint64_t)sum->plan.size];
}

/* Leaves one step's tilted masses in the window, and returns the logarithm of what they were
 * divided by to sum to 1. */
static long double tilt_step(composition *sum, const loss_grid *grid, double tilt) {
    long double slope = (long double)tilt * sum->plan.spacing, total = 0;
    int64_t last = grid->count - 1;
    for (int64_t i = 0; i < sum->plan.size; i++) {
        long double mass = i <= last ? grid->masses[i] * expl(slope * (long double)(i - last)) : 0;
        *cell_of(sum, grid->first + i) = mass;
        total += mass;
    }
    for (int64_t i = 0; i <= last; i++) {
        *cell_of(sum, grid->first + i) /= total;
    }
    long double origin = slope * (long double)(grid->first + last);
    return logl(total) + origin + STEP_ROUNDING + 64 * LDBL_EPSILON * fabsl(origin);
}

static bool add_steps(composition *sum, convolution *spectrum, const step_loss *loss) {
    loss_grid grid;
    if (!loss_discretise(loss, sum->plan.spacing, &grid)) {
        return false;
    }
    double steps = (double)loss->steps;
    /* The plan leaves room for a whole step, but safety must not rest on the plan. */
    sum->infinite_mass += grid.count <= sum->plan.size ? steps * grid.infinite_mass : 1;
    grid.count = grid.count <= sum->plan.size ? grid.count : sum->plan.size;
    sum->misplacement += steps * loss_rounding(loss);
    sum->log_tail_moment += steps * tilt_step(sum, &grid, sum->plan.tail_tilt);
    sum->log_scale += steps * tilt_step(sum, &grid, sum->plan.tilt);
    convolution_add(spectrum, sum->tilted, loss->steps);
    free(grid.masses);
    return true;
}

/* Walks down from the window's top until delta is passed. */
static double solve(const composition *sum, double delta) {
    const prv_plan *plan = &sum->plan;
    long double spacing = plan->spacing;
    int64_t top = plan->start + plan->size - 1;
    long double allowed = delta * (1 - DELTA_ROUNDING) - sum->infinite_mass -
                          expl(sum->log_tail_moment - plan->tail_tilt * spacing * (long double)top);
    /* By Cauchy-Schwarz, the error in the masses from a point up is at most this times the point's
     * scale. */
    long double error = sum->tilted_error * sqrtl(fminl((long double)plan->size,
                                                        -1 / expm1l(-2 * plan->tilt * spacing)));
    long double gap = -expm1l(-spacing), decay = expl(-spacing);
    long double spent = 0;      /* delta at this point */
    long double discounted = 0; /* the masses from here up, times e^(this loss - theirs) */
    if (!(allowed > 0)) {
        return INFINITY;
    }
    for (int64_t point = top;; point--) {
        long double loss = spacing * (long double)point;
        long double scale = expl(sum->log_scale - plan->tilt * loss);
        discounted = discounted * decay + fmaxl(*cell_of(sum, point), 0) * scale;
        long double room = allowed - spent - error * scale;
        if (point <= 0 || point == plan->start || !(room > 0)) {
            return (double)loss;
        }
        if (gap * discounted >= room) {
            return (double)(loss + log1pl(-room / discounted));
        }
        spent += gap * discounted;
    }
}

static bool compose(const step_loss *losses, size_t count, double delta, prv_effort effort,
                    double *epsilon) {
    composition sum = {0};
    *epsilon = INFINITY;
    if (!prv_make_plan(losses, count, delta, effort, &sum.plan)) {
        return false;
    }
    if (!sum.plan.size) {
        return true;
    }
    sum.tilted = calloc((size_t)sum.plan.size, sizeof *sum.tilted);
    convolution *spectrum = convolution_new(sum.plan.size);
    bool ok = sum.tilted && spectrum;
    for (size_t i = 0; ok && i < count; i++) {
        ok = add_steps(&sum, spectrum, &losses[i]);
    }
    if (ok) {
        sum.tilted_error = convolution_finish(spectrum, sum.tilted);
        double bound = solve(&sum, delta) + sum.misplacement;
        *epsilon = isnan(bound) ? INFINITY : fmax(bound, 0);
    }
    convolution_free(spectrum);
    free(sum.tilted);
    return ok;
}

static bool one_direction(const gaussian_steps *runs, size_t count, double delta, bool with_row,
                          prv_effort effort, double *epsilon) {
    step_loss *losses = malloc(count * sizeof *losses);
    if (!losses) {
        return false;
    }
    double steps = 0;
    for (size_t i = 0; i < count; i++) {
        steps += (double)runs[i].steps;
    }
    for (size_t i = 0; i < count; i++) {
        losses[i] = loss_of(runs[i], with_row, PRV_NEGLIGIBLE_SHARE * delta / steps);
    }
    bool ok = compose(losses, count, delta, effort, epsilon);
    free(losses);
    return ok;
}

bool prv_epsilon(const gaussian_steps *runs, size_t count, double delta, double *epsilon) {
    double least_sigma = INFINITY;
    for (size_t i = 0; i < count; i++) {
        least_sigma = fmin(least_sigma, runs[i].sigma);
    }
    *epsilon = count ? INFINITY : 0;
    if (!count || delta < LEAST_DELTA || least_sigma < LEAST_SIGMA) {
        return true;
    }
    /* The world without the row seldom decides, and a coarse bound is often enough to show it. */
    double with_row = INFINITY, without_row = INFINITY;
    bool ok = one_direction(runs, count, delta, true, PRV_FINE, &with_row) &&
              one_direction(runs, count, delta, false, PRV_COARSE, &without_row) &&
              (without_row <= with_row ||
               one_direction(runs, count, delta, false, PRV_FINE, &without_row));
    *epsilon = fmax(with_row, without_row);
    return ok;
}
