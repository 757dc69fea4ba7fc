#include "src/dp/prv_plan.h"

#include <math.h>
#include <stdlib.h>

enum { NODES = 128, ATOMS = 4 * NODES, LEAST_SIZE = 1 << 12, MOST_TRIES = 8 };
static const int64_t most_size[] = {[PRV_COARSE] = 1 << 14, [PRV_FINE] = 1 << 17};
/* A spacing of this share of a step's deviation adds under 0.03% to its variance. */
#define SPACING_SHARE 0.03
#define WIDEST_WANTED_SPACING 0.02
#define LEAST_SPACING 1e-11
#define MOST_INDEX 0x1p50

typedef struct {
    double loss, mass;
} atom;

/* A few points that stand in for one step's distribution. */
typedef struct {
    atom atoms[ATOMS];
    size_t count;
    double least, most, steps;
} sketch;

typedef struct {
    sketch *sketches;
    size_t count;
    double mean, deviation; /* of the sum */
    double log_delta;
    double tilt;
} summed_loss;

static void add_atom(sketch *step, double loss, double mass) {
    step->atoms[step->count++] = (atom){loss, mass};
    step->least = fmin(step->least, loss);
    step->most = fmax(step->most, loss);
}

/* Adds N(centre, 1) with the given weight. A spacing of 0 means no grid. */
static void add_normal(sketch *step, const step_loss *loss, double centre, double weight,
                       double spacing) {
    double low = -loss->reach, width = (fmin(loss->z_high - centre, 2 * loss->reach) - low) / NODES;
    double densities[NODES], total = 0;
    for (int i = 0; i < NODES; i++) {
        double z = low + (i + 0.5) * width;
        densities[i] = exp(-z * z / 2);
        total += densities[i];
    }
    for (int i = 0; i < NODES && weight > 0; i++) {
        double value = loss_at(loss, centre + low + (i + 0.5) * width);
        double mass = weight * densities[i] / total;
        if (spacing == 0) {
            add_atom(step, value, mass);
        } else {
            double point = floor(value / spacing) * spacing;
            double upper = mass * loss_upper_share(value - point, spacing);
            add_atom(step, point, mass - upper);
            add_atom(step, point + spacing, upper);
        }
    }
}

static void draw_sketches(summed_loss *sum, const step_loss *losses, double spacing) {
    double variance = 0;
    sum->mean = 0;
    for (size_t i = 0; i < sum->count; i++) {
        sketch *step = &sum->sketches[i];
        *step = (sketch){.least = INFINITY, .most = -INFINITY, .steps = (double)losses[i].steps};
        double sampled = losses[i].with_row ? losses[i].rate : 0;
        add_normal(step, &losses[i], 0, 1 - sampled, spacing);
        add_normal(step, &losses[i], losses[i].shift, sampled, spacing);
        double mean = 0;
        for (size_t j = 0; j < step->count; j++) {
            mean += step->atoms[j].mass * step->atoms[j].loss;
        }
        for (size_t j = 0; j < step->count; j++) {
            variance += step->steps * step->atoms[j].mass * pow(step->atoms[j].loss - mean, 2);
        }
        sum->mean += step->steps * mean;
    }
    sum->deviation = fmax(sqrt(variance), LEAST_SPACING);
}

/* The logarithm of the mean of e^(tilt * sum). */
static double cumulant(const summed_loss *sum, double tilt) {
    double result = 0;
    for (size_t i = 0; i < sum->count; i++) {
        const sketch *step = &sum->sketches[i];
        double origin = tilt > 0 ? step->most : step->least, moment = 0;
        for (size_t j = 0; j < step->count; j++) {
            moment += step->atoms[j].mass * exp(tilt * (step->atoms[j].loss - origin));
        }
        result += step->steps * (log(moment) + tilt * origin);
    }
    return result;
}

/* Chernoff bounds, each for one positive tilt. */
typedef double chernoff_bound(const summed_loss *sum, double tilt);

static double log_negligible(const summed_loss *sum) {
    return sum->log_delta + log(PRV_NEGLIGIBLE_SHARE);
}

static double epsilon_bound(const summed_loss *sum, double tilt) {
    return (cumulant(sum, tilt) - sum->log_delta - log1p(tilt)) / tilt - log1p(1 / tilt);
}

static double top_bound(const summed_loss *sum, double tilt) {
    return (cumulant(sum, tilt) - log_negligible(sum)) / tilt;
}

static double negated_bottom_bound(const summed_loss *sum, double tilt) {
    return (cumulant(sum, -tilt) - log_negligible(sum)) / tilt;
}

/* A width at which little of the tilted sum wraps round to losses above the mean. */
static double width_bound(const summed_loss *sum, double extra_tilt) {
    double tilt = sum->tilt + extra_tilt;
    return (cumulant(sum, tilt) - tilt * sum->mean - log_negligible(sum)) / extra_tilt;
}

/* A golden-section search over the tilt's logarithm. */
static double best_tilt(const summed_loss *sum, chernoff_bound *bound) {
    const double golden = (sqrt(5) - 1) / 2;
    double near = log(1e-10 / sum->deviation), far = log(1e3 / sum->deviation);
    double best = near + golden * (far - near), least = bound(sum, exp(best));
    while (fabs(far - near) > 0.02) {
        double trial = far + golden * (near - far), value = bound(sum, exp(trial));
        if (value < least) {
            far = best;
            best = trial;
            least = value;
        } else {
            near = far;
            far = trial;
        }
    }
    return exp(best);
}

typedef struct {
    double bottom, width;
} window;

static window choose_tilts(summed_loss *sum, const step_loss *losses, prv_plan *plan) {
    draw_sketches(sum, losses, plan->spacing);
    /* The whole tilt would suit rounding best, but a heavy tail would then need a vast window. */
    plan->tilt = sum->tilt = best_tilt(sum, epsilon_bound) / 2;
    plan->tail_tilt = best_tilt(sum, top_bound);
    double bottom = -negated_bottom_bound(sum, best_tilt(sum, negated_bottom_bound));
    double width = fmax(top_bound(sum, plan->tail_tilt) - bottom,
                        width_bound(sum, best_tilt(sum, width_bound)));
    for (size_t i = 0; i < sum->count; i++) {
        width = fmax(width, loss_most(&losses[i]) - loss_least(&losses[i]));
    }
    return (window){bottom, 1.05 * width};
}

static void choose_grid(summed_loss *sum, const step_loss *losses, prv_effort effort,
                        prv_plan *plan) {
    double steps = 0;
    for (size_t i = 0; i < sum->count; i++) {
        steps += (double)losses[i].steps;
    }
    window needed = choose_tilts(sum, losses, plan);
    double wanted = fmin(SPACING_SHARE * sum->deviation / sqrt(steps), WIDEST_WANTED_SPACING);
    int64_t size = LEAST_SIZE;
    while (size < most_size[effort] && (double)size * wanted < needed.width) {
        size *= 2;
    }
    /* The grid spreads the sum, which may then need a wider grid. */
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        plan->spacing = fmax(1.05 * needed.width / (double)size, LEAST_SPACING);
        needed = choose_tilts(sum, losses, plan);
        double start = floor(needed.bottom / plan->spacing);
        if (needed.width <= (double)size * plan->spacing && fabs(start) < MOST_INDEX) {
            plan->start = (int64_t)start;
            plan->size = size;
            return;
        }
    }
}

bool prv_make_plan(const step_loss *losses, size_t count, double delta, prv_effort effort,
                   prv_plan *plan) {
    *plan = (prv_plan){0};
    summed_loss sum = {
        .sketches = malloc(count * sizeof(sketch)), .count = count, .log_delta = log(delta)};
    if (!sum.sketches) {
        return false;
    }
    choose_grid(&sum, losses, effort, plan);
    free(sum.sketches);
    return true;
}
