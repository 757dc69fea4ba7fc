#include <criterion/criterion.h>

#include "src/dp/poisson.h"
#include "tests/accounting/statistics.h"

TestSuite(poisson, .timeout = 120);

enum { SAMPLES = 20000, ROWS = 8, MOST_CAP = 10 };

typedef struct {
    double sizes[MOST_CAP + 1];
    double placed[ROWS][MOST_CAP];
} tally;

static tally tally_samples(poisson_sampling sampling) {
    tally seen = {0};
    for (int sample = 0; sample < SAMPLES; sample++) {
        int64_t slots[MOST_CAP];
        unsigned taken = 0;
        bool sound = poisson_sample(sampling, slots, &(mpc_error){0});
        for (int64_t slot = 0; sound && slot < sampling.cap; slot++) {
            int64_t row = slots[slot];
            if (row != POISSON_PADDING) {
                sound = row >= 0 && row < ROWS && !(taken >> row & 1);
                taken |= sound ? 1U << row : 0;
                seen.placed[sound ? row : 0][slot]++;
            }
        }
        cr_assert(sound, "a row is unknown, or taken twice");
        seen.sizes[__builtin_popcount(taken)]++;
    }
    return seen;
}

/* The size is binomial until the cap cuts it, and every row is as likely in every slot. */
static void expect_poisson(int cap) {
    const double rate = 0.45;
    tally seen = tally_samples((poisson_sampling){ROWS, 9, 20, cap});
    double expected[MOST_CAP + 1] = {0}, mean_size = 0, sizes = 0, places = 0;
    for (int taken = 0; taken <= ROWS; taken++) {
        int kept = taken < cap ? taken : cap;
        expected[kept] += binomial_chance(ROWS, rate, taken);
        mean_size += kept * binomial_chance(ROWS, rate, taken);
    }
    for (int size = 0; size <= cap && size <= ROWS; size++) {
        sizes += chi_square_term(seen.sizes[size], SAMPLES * expected[size]);
    }
    for (int row = 0; row < ROWS; row++) {
        for (int slot = 0; slot < cap; slot++) {
            places += chi_square_term(seen.placed[row][slot], SAMPLES * mean_size / (ROWS * cap));
        }
    }
    cr_expect_lt(sizes, chi_square_limit(cap + 1));
    cr_expect_lt(places, chi_square_limit(ROWS * cap));
}

Test(poisson, rows_are_taken_independently_and_put_in_uniform_slots) {
    expect_poisson(MOST_CAP);
}

Test(poisson, a_sample_past_its_cap_is_cut_without_favour) {
    expect_poisson(3);
}

Test(poisson, a_batch_of_none_or_of_more_than_all_rows_is_certain) {
    cr_expect_eq(tally_samples((poisson_sampling){ROWS, 0, 20, ROWS}).sizes[0], SAMPLES);
    cr_expect_eq(tally_samples((poisson_sampling){ROWS, 21, 20, ROWS}).sizes[ROWS], SAMPLES);
    mpc_error error = {0};
    cr_expect_not(poisson_sample((poisson_sampling){21, 5, 20, 0}, NULL, &error));
    cr_expect_eq(error.status, TACIT_INVALID);
}

Test(poisson, a_shared_key_gives_one_sample_for_each_step) {
    enum { CAP = 100 };
    poisson_sampling sampling = {1000, 50, 1000, CAP};
    uint8_t key[POISSON_KEY_BYTES] = {1}, other_key[POISSON_KEY_BYTES] = {2};
    int64_t first[CAP], again[CAP], next_step[CAP], other[CAP];
    mpc_error error = {0};
    cr_assert(poisson_sample_with_key(sampling, key, 7, first, &error) &&
              poisson_sample_with_key(sampling, key, 7, again, &error) &&
              poisson_sample_with_key(sampling, key, 8, next_step, &error) &&
              poisson_sample_with_key(sampling, other_key, 7, other, &error));
    cr_expect_arr_eq(first, again, sizeof first);
    cr_expect_arr_neq(first, next_step, sizeof first);
    cr_expect_arr_neq(first, other, sizeof first);
}

Test(poisson, the_charged_rate_is_rounded_up) {
    cr_expect_eq(poisson_rate(1, 3), nextafter(1.0 / 3, 1));
    cr_expect_eq(poisson_rate(1, 10), 0.1);
    cr_expect_eq(poisson_rate(1, 4), 0.25);
    cr_expect_eq(poisson_rate(5, 4), 1);
}

static double exact_overflow(int64_t rows, double rate, int64_t cap) {
    double sum = 0;
    for (int64_t taken = rows; taken > cap; taken--) {
        sum += binomial_chance((int)rows, rate, (int)taken);
    }
    return sum;
}

Test(poisson, a_cap_is_the_least_that_the_exact_tail_allows) {
    static const struct {
        int64_t rows;
        double rate, chance;
    } cases[] = {{30000, 0.01, 1e-15}, {30000, 1e-4, 1e-9}, {200, 0.5, 1e-30},
                 {1000, 0.9, 1e-3},    {50, 0.02, 0.1},     {5000, 0.05, 1e-200}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int64_t rows = cases[i].rows, cap = poisson_cap(rows, cases[i].rate, log(cases[i].chance));
        double exact = exact_overflow(rows, cases[i].rate, cap);
        double bound = exp(poisson_log_overflow(rows, cases[i].rate, cap));
        cr_expect(exact <= bound && bound <= exact * (1 + 1e-6), "%g for %g", bound, exact);
        cr_expect_leq(bound, cases[i].chance);
        cr_expect_gt(exact_overflow(rows, cases[i].rate, cap - 1), cases[i].chance);
    }
    cr_expect_eq(poisson_cap(40, 1, -20), 40);
    cr_expect_eq(poisson_cap(0, 0.5, -20), 0);
    cr_expect_eq(poisson_log_overflow(40, 0.5, 40), -INFINITY);
}

Test(poisson, the_owners_caps_cost_under_a_tenth_of_delta) {
    const int64_t rows[] = {20000, 9000, 3, 0}, steps = 1000;
    const double rate = 0.01, epsilon = 3, delta = 1e-5;
    int64_t caps[4];
    double charged = exp(poisson_caps(rows, 4, rate, steps, epsilon, delta, caps)), exact = 0;
    for (size_t i = 0; i < 4; i++) {
        exact += exact_overflow(rows[i], rate, caps[i]);
    }
    cr_expect(exact <= charged && charged <= exact * (1 + 1e-6));
    cr_expect_leq((1 + exp(epsilon)) * (double)steps * charged, delta / 10);
    cr_expect_lt(caps[0], 400);
}
