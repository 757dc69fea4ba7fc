#include <criterion/criterion.h>

#include "src/dp/noise.h"
#include "tests/accounting/statistics.h"

TestSuite(noise, .timeout = 120);

typedef __typeof__(noise_fill) sampler;
sampler narrow_noise_fill;

enum { DRAWS = 400000, MOST_CELLS = 64 };
static int64_t values[DRAWS];

static void draw(sampler *fill, uint64_t deviation) {
    cr_assert(fill(values, DRAWS, deviation, &(mpc_error){0}));
}

/* Against round(N(0, deviation^2)), in cells out to four deviations. Above 1 is a failure. */
static double misfit(uint64_t deviation) {
    int64_t width = deviation < 4 ? 1 : (int64_t)deviation / 4;
    int64_t reach = 4 * (int64_t)deviation / width;
    double seen[MOST_CELLS] = {0}, sum = 0, below = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        int64_t cell = values[i] / width - (values[i] % width < 0);
        seen[reach + (cell < -reach ? -reach : cell > reach ? reach : cell)]++;
    }
    for (int64_t cell = -reach; cell <= reach; cell++) {
        double edge = ((double)((cell + 1) * width) - 0.5) / (double)deviation;
        double through = cell == reach ? 1 : normal_below(edge);
        sum += chi_square_term(seen[reach + cell], DRAWS * (through - below));
        below = through;
    }
    return sum / chi_square_limit((double)(2 * reach + 1));
}

Test(noise, is_a_rounded_gaussian_of_any_size) {
    const uint64_t deviations[] = {1, 3, 100, 1234567, NOISE_MOST_DEVIATION};
    for (size_t i = 0; i < sizeof deviations / sizeof *deviations; i++) {
        draw(noise_fill, deviations[i]);
        cr_expect_lt(misfit(deviations[i]), 1, "case %zu", i);
        draw(narrow_noise_fill, deviations[i]);
        cr_expect_lt(misfit(deviations[i]), 1, "case %zu, with narrow digits", i);
    }
}

Test(noise, the_test_fails_noise_that_is_too_small_or_rounded_toward_zero) {
    draw(noise_fill, 97);
    cr_expect_gt(misfit(100), 1);
    draw(noise_fill, 30 << 20);
    for (size_t i = 0; i < DRAWS; i++) {
        values[i] /= 1 << 20;
    }
    cr_expect_gt(misfit(30), 1);
}

/* Noise made from doubles has gaps here, through which the sum would show. */
Test(noise, the_lowest_bits_of_the_largest_noise_are_uniform) {
    draw(noise_fill, NOISE_MOST_DEVIATION);
    double seen[MOST_CELLS] = {0}, sum = 0;
    for (size_t i = 0; i < DRAWS; i++) {
        seen[(uint64_t)values[i] % MOST_CELLS]++;
    }
    for (size_t i = 0; i < MOST_CELLS; i++) {
        sum += chi_square_term(seen[i], (double)DRAWS / MOST_CELLS);
    }
    cr_expect_lt(sum, chi_square_limit(MOST_CELLS));
}

Test(noise, neighbours_are_uncorrelated_in_sign_and_size) {
    const double deviation = 1 << 20;
    draw(noise_fill, (uint64_t)deviation);
    double products = 0, square_products = 0;
    for (size_t i = 1; i < DRAWS; i++) {
        double a = (double)values[i - 1] / deviation, b = (double)values[i] / deviation;
        products += a * b;
        square_products += (a * a - 1) * (b * b - 1) / 2;
    }
    cr_expect_lt(fabs(products), 6.5 * sqrt(DRAWS));
    cr_expect_lt(fabs(square_products), 6.5 * sqrt(DRAWS));
}

Test(noise, no_call_repeats_another) {
    enum { COUNT = 100 };
    int64_t first[COUNT], second[COUNT];
    cr_assert(noise_fill(first, COUNT, NOISE_MOST_DEVIATION, &(mpc_error){0}));
    cr_assert(noise_fill(second, COUNT, NOISE_MOST_DEVIATION, &(mpc_error){0}));
    for (size_t i = 0; i < COUNT; i++) {
        for (size_t j = 0; j < COUNT; j++) {
            cr_assert_neq(first[i], second[j]);
        }
    }
}

Test(noise, a_deviation_of_zero_gives_zeros_and_a_huge_one_is_refused) {
    int64_t few[] = {1, 2, 3}, zeros[3] = {0};
    mpc_error error = {0};
    cr_assert(noise_fill(few, 3, 0, &error));
    cr_expect_arr_eq(few, zeros, sizeof few);
    cr_expect_not(noise_fill(few, 3, NOISE_MOST_DEVIATION + 1, &error));
    cr_expect_eq(error.status, TACIT_OUT_OF_RANGE);
}
