/* The divergence is that of Mironov, Talwar and Zhang (2019), which covers both adding and removing
 * a row. The conversion to epsilon is that of Balle et al. (2020). */
#include "src/dp/rdp.h"

#include <math.h>

enum { MOST_TERMS = 2000 };
#define LOG_NEGLIGIBLE (-34.0)
#define ROUNDING_ALLOWANCE 1e-14

static double log_normal_cdf(double z) {
    if (z > -35) {
        return log(erfc(-z * M_SQRT1_2) / 2);
    }
    double w = 1 / (z * z);
    return -z * z / 2 - log(-z * sqrt(2 * M_PI)) +
           log1p(w * (-1 + w * (3 + w * (-15 + w * (105 - w * 945)))));
}

/* The logarithm of the mean of (1 - q + q e^t)^order, where t is the Gaussian's loss. The power is
 * expanded in a binomial series on each side of the point where its two parts are equal. */
static double log_moment(double q, double sigma, double order) {
    double curvature = 1 / (2 * sigma * sigma);
    if (q == 1) {
        return order * (order - 1) * curvature;
    }
    double log_in = log(q), log_out = log1p(-q);
    double crossing = sigma * sigma * (log_out - log_in) + 0.5;
    double log_binomial = 0, sign = 1;
    double log_unit = -INFINITY, sum = 0;
    for (int term = 0;; term++) {
        double i = term, j = order - i;
        double below = log_binomial + i * log_in + j * log_out + i * (i - 1) * curvature +
                       log_normal_cdf((crossing - i) / sigma);
        double above = log_binomial + j * log_in + i * log_out + j * (j - 1) * curvature +
                       log_normal_cdf((j - crossing) / sigma);
        double larger = fmax(below, above);
        if (larger > log_unit) {
            sum *= exp(log_unit - larger);
            log_unit = larger;
        }
        sum += sign * (exp(below - log_unit) + exp(above - log_unit));
        /* Past the order, terms shrink and alternate: ending on a positive one errs upward. */
        bool may_end = j < 0 && sign > 0;
        if (j == 0 || (may_end && (larger < log_unit + LOG_NEGLIGIBLE || term >= MOST_TERMS))) {
            return log_unit + log(sum);
        }
        log_binomial += log(fabs(j) / (i + 1));
        sign = j < 0 ? -sign : sign;
    }
}

static double epsilon_at(double order, const gaussian_steps *runs, size_t count, double delta) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double moment = log_moment(runs[i].rate, runs[i].sigma, order);
        total += (double)runs[i].steps * (moment + ROUNDING_ALLOWANCE * (1 + fabs(moment)));
    }
    return (total - log(delta) - log(order)) / (order - 1) + log1p(-1 / order);
}

/* The orders are Opacus's defaults, so that the figures can be compared. */
double rdp_epsilon(const gaussian_steps *runs, size_t count, double delta) {
    double least = INFINITY;
    for (int tenths = 11; tenths < 110; tenths++) {
        least = fmin(least, epsilon_at(tenths / 10.0, runs, count, delta));
    }
    for (int order = 12; order < 64; order++) {
        least = fmin(least, epsilon_at(order, runs, count, delta));
    }
    return fmax(least, 0);
}
