#include <criterion/criterion.h>

#include "src/dp/accountant.h"
#include "tests/accounting/statistics.h"

TestSuite(accountant, .timeout = 120);

#define PRV TACIT_ACCOUNTANT_PRV
#define RDP TACIT_ACCOUNTANT_RDP

static double epsilon_of(gaussian_steps run, double delta, tacit_accountant accountant) {
    double epsilon;
    cr_assert_eq(
        tacit_epsilon_for_noise(run.rate, run.sigma, run.steps, delta, accountant, &epsilon),
        TACIT_OK);
    return epsilon;
}

Test(accountant, agrees_with_dp_accounting_and_opacus) {
    static const struct {
        gaussian_steps run;
        double optimistic, pessimistic, opacus;
    } cases[] = {
#include "tests/accounting/fixtures/references.inc"
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double prv = epsilon_of(cases[i].run, 1e-5, PRV), rdp = epsilon_of(cases[i].run, 1e-5, RDP);
        cr_expect_geq(prv, cases[i].optimistic, "case %zu: %g", i, prv);
        cr_expect_leq(prv, 1.02 * cases[i].pessimistic + 0.01, "case %zu: %g", i, prv);
        /* After many steps the optimistic estimate is far too low to catch anything. */
        cr_expect_geq(prv, 0.99 * cases[i].pessimistic, "case %zu: %g", i, prv);
        cr_expect_float_eq(rdp / cases[i].opacus, 1, 1e-4, "case %zu: %g", i, rdp);
    }
}

/* The true delta of one step, in closed form. Epsilon may be negative. */
static double one_step_delta(double rate, double sigma, double epsilon) {
    double ratio = (expm1(epsilon) + rate) / rate;
    if (ratio <= 0) {
        return -expm1(epsilon);
    }
    double z = sigma * log(ratio) + 0.5 / sigma;
    return rate * (normal_below(1 / sigma - z) - ratio * normal_below(-z));
}

static void expect_just_within(double true_delta, double delta) {
    cr_expect(true_delta <= delta && true_delta > 0.98 * delta, "%.9g for %g", true_delta, delta);
}

Test(accountant, one_step_is_just_within_its_true_delta) {
    static const double cases[][3] = {{1, 0.5, 1e-5},  {1, 20, 1e-12},  {0.3, 0.7, 1e-30},
                                      {0.01, 1, 1e-5}, {1e-4, 3, 1e-9}, {0.5, 0.1, 0.01}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double rate = cases[i][0], sigma = cases[i][1], delta = cases[i][2];
        double epsilon = epsilon_of((gaussian_steps){rate, sigma, 1}, delta, PRV);
        expect_just_within(one_step_delta(rate, sigma, epsilon), delta);
    }
}

/* At this rate the steps are convolved, though all but surely they amount to one Gaussian step. */
Test(accountant, many_steps_are_just_within_their_true_delta) {
    static const double cases[][3] = {{2, 4, 1e-5}, {20, 1000, 1e-12}, {100, 30000, 1e-7}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double sigma = cases[i][0], steps = cases[i][1], delta = cases[i][2];
        double epsilon = epsilon_of((gaussian_steps){1 - 1e-15, sigma, (int64_t)steps}, delta, PRV);
        expect_just_within(one_step_delta(1, sigma / sqrt(steps), epsilon), delta);
    }
}

Test(accountant, two_different_steps_are_just_within_their_true_delta) {
    const gaussian_steps runs[] = {{0.2, 1, 1}, {0.05, 0.8, 1}};
    double epsilon, true_delta = 0, width = 1e-3, rate = runs[0].rate;
    cr_assert(accountant_epsilon(runs, 2, (accounting){PRV, 1e-6}, &epsilon, &(mpc_error){0}));
    for (int node = -12000; node < 12000; node++) {
        double z = node * width, ratio = 1 - rate + rate * exp(z - 0.5);
        true_delta += width * ratio * exp(-z * z / 2) / sqrt(2 * M_PI) *
                      one_step_delta(runs[1].rate, runs[1].sigma, epsilon - log(ratio));
    }
    expect_just_within(true_delta, 1e-6);
}

Test(accountant, the_noise_found_is_enough_and_nearly_the_least) {
    double noise;
    cr_assert_eq(tacit_noise_for_epsilon(1, 1, 1, 1e-5, PRV, &noise), TACIT_OK);
    cr_expect(noise >= 3.7306 && noise < 3.735, "%g", noise);
    for (tacit_accountant kind = PRV; kind <= RDP; kind++) {
        cr_assert_eq(tacit_noise_for_epsilon(0.05, 3, 200, 1e-5, kind, &noise), TACIT_OK);
        cr_expect_leq(epsilon_of((gaussian_steps){0.05, noise, 200}, 1e-5, kind), 3);
        cr_expect_gt(epsilon_of((gaussian_steps){0.05, noise * 0.998, 200}, 1e-5, kind), 3);
    }
    cr_expect_eq(tacit_noise_for_epsilon(0.05, 0.01, 200, 1e-5, RDP, &noise), TACIT_OUT_OF_RANGE);
    cr_expect(isnan(noise));
}

Test(accountant, extremes_get_a_bound) {
    for (tacit_accountant kind = PRV; kind <= RDP; kind++) {
        cr_expect_eq(epsilon_of((gaussian_steps){0.1, 0, 1}, 1e-5, kind), INFINITY);
        cr_expect_eq(epsilon_of((gaussian_steps){1, 1e-300, 1}, 1e-5, kind), INFINITY);
        cr_expect_eq(epsilon_of((gaussian_steps){0.1, 0, 0}, 1e-5, kind), 0);
        cr_expect_eq(epsilon_of((gaussian_steps){0, 0, 10}, 1e-5, kind), 0);
        /* One step's loss is about 1 / (2 sigma^2) whenever the row is taken. */
        cr_expect_gt(epsilon_of((gaussian_steps){0.1, 1e-7, 1}, 1e-5, kind), 5e13);
        cr_expect_gt(epsilon_of((gaussian_steps){1, 1, 1}, 1e-300, kind), 37);
        cr_expect_gt(epsilon_of((gaussian_steps){0.5, 1, ACCOUNTANT_MOST_STEPS}, 1e-5, kind), 1e15);
        cr_expect_lt(epsilon_of((gaussian_steps){1e-300, 1e300, 1}, 1e-5, kind), 0.11);
    }
}

Test(accountant, bad_arguments_give_no_number) {
    static const double cases[][4] = {
        {-0.1, 1, 1, 1e-5},       {1.1, 1, 1, 1e-5},   {NAN, 1, 1, 1e-5},  {0.1, -1, 1, 1e-5},
        {0.1, INFINITY, 1, 1e-5}, {0.1, NAN, 1, 1e-5}, {0.1, 1, -1, 1e-5}, {0.1, 1, 1e16, 1e-5},
        {0.1, 1, 1, 0},           {0.1, 1, 1, 1},      {0.1, 1, 1, NAN}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const double *given = cases[i];
        double epsilon = 0, noise = 0;
        int64_t steps = (int64_t)given[2];
        cr_expect_eq(tacit_epsilon_for_noise(given[0], given[1], steps, given[3], PRV, &epsilon),
                     TACIT_INVALID);
        cr_expect_eq(tacit_noise_for_epsilon(given[0], given[1], steps, given[3], PRV, &noise),
                     TACIT_INVALID);
        cr_expect(isnan(epsilon) && isnan(noise), "case %zu", i);
    }
    cr_expect_eq(tacit_epsilon_for_noise(0.1, 1, 1, 1e-5, PRV, NULL), TACIT_INVALID);
    cr_expect_eq(tacit_noise_for_epsilon(0.1, 1, 1, 1e-5, PRV, NULL), TACIT_INVALID);
    cr_expect_eq(tacit_epsilon_for_noise(0.1, 1, 1, 1e-5, RDP + 1, &(double){0}), TACIT_INVALID);
}
