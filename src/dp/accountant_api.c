#include <math.h>

#include "src/dp/ledger.h"

static tacit_status conclude(const mpc_error *error, double *answer) {
    if (error_failed(error)) {
        *answer = NAN;
    }
    return error->status;
}

tacit_status tacit_epsilon_for_noise(double rate, double noise, int64_t steps, double delta,
                                     tacit_accountant accountant, double *epsilon) {
    if (!epsilon) {
        return TACIT_INVALID;
    }
    mpc_error error = {0};
    accountant_epsilon(&(gaussian_steps){rate, noise, steps}, 1, (accounting){accountant, delta},
                       epsilon, &error);
    return conclude(&error, epsilon);
}

tacit_status tacit_noise_for_epsilon(double rate, double epsilon, int64_t steps, double delta,
                                     tacit_accountant accountant, double *noise) {
    if (!noise) {
        return TACIT_INVALID;
    }
    mpc_error error = {0};
    ledger_entry planned = {.rate = rate, .steps = steps, .log_overflow = -INFINITY};
    ledger_find_noise(&(dp_ledger){0}, planned, (accounting){accountant, delta}, epsilon, noise,
                      &error);
    return conclude(&error, noise);
}
