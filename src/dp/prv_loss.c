#include "src/dp/prv_loss.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Beyond these, exp overflows or a chance loses digits to underflow. */
#define LARGEST_EXPONENT 600.0
#define LEAST_CHANCE 1e-290

/* A point that N(0, 1) passes with less than the given chance. */
static double point_beyond(double chance) {
    return sqrt(-2 * log(fmin(chance, 0.1)));
}

step_loss loss_of(gaussian_steps run, bool with_row, double negligible) {
    double reach = point_beyond(negligible);
    step_loss loss = {.rate = run.rate,
                      .shift = nextafter(1 / run.sigma, INFINITY),
                      .steps = run.steps,
                      .with_row = with_row,
                      .reach = reach,
                      .z_low = -reach,
                      .z_high = reach};
    if (with_row) {
        loss.z_high = fmax(reach, loss.shift + point_beyond(negligible / run.rate));
        loss.z_low += run.rate == 1 ? loss.shift : 0;
    }
    return loss;
}

double loss_at(const step_loss *loss, double z) {
    double q = loss->rate, t = loss->shift * (z - loss->shift / 2);
    double ratio = q == 1 ? t : t > LARGEST_EXPONENT ? t + log(q) : log1p(q * expm1(t));
    return loss->with_row ? ratio : -ratio;
}

/* The inverse of loss_at; minus infinity for a loss that no z reaches. */
static double z_at(const step_loss *loss, double value) {
    double q = loss->rate, ratio = loss->with_row ? value : -value;
    double t;
    if (q == 1 || ratio > LARGEST_EXPONENT) {
        t = ratio - log(q);
    } else if (ratio < -1) {
        t = log(fmax(exp(ratio) - (1 - q), 0) / q);
    } else {
        t = log1p(fmax(expm1(ratio) / q, -1));
    }
    return t / loss->shift + loss->shift / 2;
}

double loss_least(const step_loss *loss) {
    return loss_at(loss, loss->with_row ? loss->z_low : loss->z_high);
}

double loss_most(const step_loss *loss) {
    return loss_at(loss, loss->with_row ? loss->z_high : loss->z_low);
}

double loss_rounding(const step_loss *loss) {
    return 16 * DBL_EPSILON *
           (1 + fabs(loss_least(loss)) + fabs(loss_most(loss)) + loss->shift * loss->shift);
}

double loss_upper_share(double offset, double spacing) {
    return expm1(-offset) / expm1(-spacing);
}

typedef struct {
    double value, error;
} chance;

/* The smaller tail of N(0, 1) at z, which keeps its digits far out. */
typedef struct {
    double z;
    chance tail;
} normal_point;

static normal_point normal_at(double z) {
    double tail = erfc(fabs(z) * M_SQRT1_2) / 2;
    double error = tail > 0 ? tail * (16 + 2 * z * z) * DBL_EPSILON : 0;
    return (normal_point){z, {tail, error + LEAST_CHANCE}};
}

static chance normal_between(normal_point a, normal_point b) {
    double error = a.tail.error + b.tail.error;
    if ((a.z < 0) == (b.z < 0)) {
        return (chance){fabs(a.tail.value - b.tail.value), error};
    }
    return (chance){1 - a.tail.value - b.tail.value, error + 4 * DBL_EPSILON};
}

/* Where the loss takes one value. */
typedef struct {
    normal_point plain, shifted;
} edge;

static edge edge_at(const step_loss *loss, double z) {
    return (edge){normal_at(z), normal_at(z - loss->shift)};
}

typedef struct {
    chance first, second;
} worlds;

static worlds between(const step_loss *loss, edge a, edge b) {
    chance plain = normal_between(a.plain, b.plain);
    chance shifted = normal_between(a.shifted, b.shifted);
    double q = loss->rate;
    chance mixed = {(1 - q) * plain.value + q * shifted.value,
                    (1 - q) * plain.error + q * shifted.error};
    return loss->with_row ? (worlds){mixed, plain} : (worlds){plain, mixed};
}

static double at_most(chance estimate) {
    return estimate.value + estimate.error;
}

/* Each cell's mass is split between its two ends so that both worlds keep theirs, as in Doroshenko
 * et al. (2022). The real outputs can be simulated from the split ones, which makes it safe, and
 * its error is of the second order in the spacing. Rounding only adds mass or moves it up. */
bool loss_discretise(const step_loss *loss, double spacing, loss_grid *grid) {
    int64_t first = (int64_t)floor(loss_least(loss) / spacing);
    int64_t count = (int64_t)floor(loss_most(loss) / spacing) + 2 - first;
    double *masses = calloc((size_t)count, sizeof *masses);
    *grid = (loss_grid){.first = first, .count = count, .masses = masses};
    if (!masses) {
        return false;
    }
    double rounding = loss_rounding(loss), gap = -expm1(-spacing);
    double z_of_least = loss->with_row ? -INFINITY : INFINITY;
    edge low = edge_at(loss, z_at(loss, (double)first * spacing));
    masses[0] = at_most(between(loss, edge_at(loss, z_of_least), low).first);
    for (int64_t i = 0; i + 1 < count; i++) {
        double value = (double)(first + i) * spacing;
        edge high = edge_at(loss, z_at(loss, (double)(first + i + 1) * spacing));
        worlds cell = between(loss, low, high);
        double whole = at_most(cell.first);
        double second = fmax(cell.second.value - cell.second.error, 0);
        double surplus = whole * (1 + 2 * rounding) - exp(fmin(value, LARGEST_EXPONENT)) * second;
        double upper = fmin(fmax(surplus / gap, 0), whole);
        masses[i] += whole - upper;
        masses[i + 1] = upper;
        low = high;
    }
    grid->infinite_mass = at_most(between(loss, low, edge_at(loss, -z_of_least)).first);
    return true;
}
