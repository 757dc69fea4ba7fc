#include "src/dp/accountant.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "src/dp/prv.h"
#include "src/dp/rdp.h"

/* Values beyond these are replaced by ones that cost more, so that no formula overflows. */
#define LEAST_RATE 1e-15
#define LEAST_SIGMA 1e-30
#define MOST_SIGMA 1e12

bool gaussian_steps_check(gaussian_steps run, mpc_error *error) {
    if (!(run.rate >= 0 && run.rate <= 1)) {
        return error_set(error, TACIT_INVALID, "the sampling rate must be from 0 to 1, not %g",
                         run.rate);
    }
    if (!(run.sigma >= 0 && isfinite(run.sigma))) {
        return error_set(error, TACIT_INVALID, "the noise must be finite and 0 or more, not %g",
                         run.sigma);
    }
    return (run.steps >= 0 && run.steps <= ACCOUNTANT_MOST_STEPS) ||
           error_set(error, TACIT_INVALID, "the number of steps must be from 0 to 2^53");
}

bool accounting_check(accounting method, mpc_error *error) {
    if (method.accountant != TACIT_ACCOUNTANT_PRV && method.accountant != TACIT_ACCOUNTANT_RDP) {
        return error_set(error, TACIT_INVALID, "there is no accountant %d", (int)method.accountant);
    }
    return (method.delta > 0 && method.delta < 1) ||
           error_set(error, TACIT_INVALID, "delta must be between 0 and 1, not %g", method.delta);
}

/* Returns whether `run` could be made part of `other`. */
static bool merge(gaussian_steps *other, gaussian_steps run) {
    if (other->rate != run.rate || other->sigma != run.sigma ||
        other->steps + run.steps > ACCOUNTANT_MOST_STEPS) {
        return false;
    }
    other->steps += run.steps;
    return true;
}

/* Writes as few runs as cost the same, or a little more, and returns how many. */
static size_t simplify(const gaussian_steps *runs, size_t count, gaussian_steps *distinct) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        gaussian_steps run = {fmax(runs[i].rate, LEAST_RATE), fmin(runs[i].sigma, MOST_SIGMA),
                              runs[i].steps};
        bool placed = runs[i].rate == 0 || run.steps == 0;
        for (size_t j = 0; j < kept && !placed; j++) {
            placed = merge(&distinct[j], run);
        }
        if (!placed) {
            distinct[kept++] = run;
        }
    }
    /* Without sampling, any number of Gaussian steps are exactly one. */
    double precision = 0;
    size_t sampled = 0;
    for (size_t i = 0; i < kept; i++) {
        if (distinct[i].rate == 1) {
            precision += (double)distinct[i].steps / (distinct[i].sigma * distinct[i].sigma);
            precision *= 1 + 8 * DBL_EPSILON;
        } else {
            distinct[sampled++] = distinct[i];
        }
    }
    if (sampled < kept) {
        distinct[sampled++] = (gaussian_steps){1, 1 / sqrt(precision), 1};
    }
    return sampled;
}

static bool bound_epsilon(const gaussian_steps *runs, size_t count, accounting method,
                          double *epsilon) {
    for (size_t i = 0; i < count; i++) {
        if (runs[i].sigma < LEAST_SIGMA) {
            *epsilon = INFINITY;
            return true;
        }
    }
    /* Both are upper bounds, and RDP still answers where no grid fits. */
    double prv = INFINITY;
    bool ok =
        method.accountant == TACIT_ACCOUNTANT_RDP || prv_epsilon(runs, count, method.delta, &prv);
    *epsilon = count ? fmin(prv, rdp_epsilon(runs, count, method.delta)) : 0;
    return ok;
}

bool accountant_epsilon(const gaussian_steps *runs, size_t count, accounting method,
                        double *epsilon, mpc_error *error) {
    *epsilon = INFINITY;
    bool ok = accounting_check(method, error);
    for (size_t i = 0; ok && i < count; i++) {
        ok = gaussian_steps_check(runs[i], error);
    }
    if (!ok) {
        return false;
    }
    gaussian_steps *distinct = malloc((count + 1) * sizeof *distinct);
    ok = distinct && bound_epsilon(distinct, simplify(runs, count, distinct), method, epsilon);
    free(distinct);
    return ok || error_no_memory(error);
}
