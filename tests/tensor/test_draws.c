/* The draws against their distributions. Each statistic must also reject a control that is slightly
 * off, and a fair run fails about once in 10^8. */
#include <criterion/criterion.h>
#include <math.h>

#include "tests/support/tensors.h"

#define MOST_DRAWS 16384

enum { UNIFORM, NORMAL, BERNOULLI, WEIGHTED, OTHER_UNIFORM, KINDS };

static const double chances[] = {0.3, 0, 1, -2, 7, 0.9};
static const double weights[] = {0, 3 * ULP, -5, ULP, 4 * ULP, 0};
#define CHOICES ((int64_t)COUNT_OF(weights))

typedef struct {
    int64_t count;
    double values[KINDS][MOST_DRAWS * CHOICES];
    double again[MOST_DRAWS];
    bool all_shared;
} samples;

static tacit_tensor each_row(tacit_tensor row, int64_t rows) {
    return tacit_broadcast(row, TACIT_SHAPE(rows, CHOICES));
}

static void draw_all(tacit_party *p, void *context) {
    samples *s = context;
    tacit_shape shape = TACIT_SHAPE(s->count);
    tacit_tensor draws[KINDS] = {
        tacit_uniform(p, shape), tacit_normal(p, shape),
        tacit_bernoulli(each_row(private_vector(p, TACIT_ALL, chances, CHOICES), s->count)),
        tacit_weighted_index(each_row(private_vector(p, 1, weights, CHOICES), s->count), -1, false),
        tacit_uniform(p, shape)};
    bool first = tacit_acts_for(p, 0), all_shared = true;
    tacit_opening openings[KINDS];
    for (int kind = 0; kind < KINDS; kind++) {
        /* Opening the draw itself would keep its values whatever it is. */
        openings[kind] = (tacit_opening){tacit_neg(tacit_neg(draws[kind])), 0,
                                         first ? s->values[kind] : NULL, tacit_count(draws[kind])};
        all_shared = all_shared && tacit_owner(draws[kind]) == TACIT_SHARED;
    }
    if (tacit_open_many(openings, KINDS) == TACIT_OK && open_to_first(draws[NORMAL], s->again) &&
        first) {
        s->all_shared = all_shared;
    }
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double uniform_below(double x) {
    return fmin(fmax(x, 0), 1);
}

static double normal_below(double x) {
    return erfc(-x / sqrt(2)) / 2;
}

/* Kolmogorov and Smirnov's test, of sorted values times `stretch`. */
static bool follows(const double *sorted, int64_t count, double (*below)(double), double stretch) {
    double gap = 0;
    for (int64_t i = 0; i < count; i++) {
        gap = fmax(gap, fabs(below(sorted[i] * stretch) - ((double)i + 0.5) / (double)count));
    }
    return gap * sqrt((double)count) < 3.3;
}

static bool is_likely(double hits, int64_t count, double chance) {
    double mean = (double)count * chance;
    return fabs(hits - mean) <= 6.5 * sqrt(mean * (1 - chance));
}

static void check_draws(int parties, int64_t count) {
    samples *s = calloc(1, sizeof *s);
    s->count = count;
    run_parties_ok(parties, TACIT_OPTIONS(.check_ranges = parties == 2), draw_all, s);
    cr_expect(s->all_shared);
    cr_expect_arr_eq(s->again, s->values[NORMAL], (size_t)count * sizeof(double));

    double heads[CHOICES] = {0}, picks[CHOICES] = {0}, same_half = 0, odd = 0;
    for (int64_t i = 0; i < count; i++) {
        for (int64_t k = 0; k < CHOICES; k++) {
            heads[k] += s->values[BERNOULLI][i * CHOICES + k];
            picks[k] += s->values[WEIGHTED][i] == (double)k;
        }
        same_half += (s->values[UNIFORM][i] < 0.5) == (s->values[OTHER_UNIFORM][i] < 0.5);
        odd += fmod(s->values[UNIFORM][i] / ULP, 2);
    }
    for (int64_t k = 0; k < CHOICES; k++) {
        cr_expect(is_likely(heads[k], count, uniform_below(chances[k])), "chance %d", (int)k);
        cr_expect(is_likely(picks[k], count, fmax(weights[k], 0) / (8 * ULP)), "weight %d", (int)k);
    }
    cr_expect(is_likely(same_half, count, 0.5) && is_likely(odd, count, 0.5));

    double *uniform = s->values[UNIFORM], *normal = s->values[NORMAL];
    qsort(uniform, (size_t)count, sizeof(double), compare_numbers);
    qsort(normal, (size_t)count, sizeof(double), compare_numbers);
    cr_expect(uniform[0] >= 0 && uniform[count - 1] < 1);
    cr_expect(follows(uniform, count, uniform_below, 1) && follows(normal, count, normal_below, 1));

    double slip = 1 / sqrt((double)count);
    cr_expect_not(follows(uniform, count, uniform_below, 1 - 7 * slip));
    cr_expect_not(follows(normal, count, normal_below, 1 - 24 * slip));
    cr_expect_not(is_likely(heads[0], count, chances[0] + 7 * slip));
    cr_expect_not(is_likely(picks[1], count, 0.375 + 7 * slip));
    free(s);
}

TestSuite(draws, .timeout = 120);

Test(draws, follow_their_distributions) {
    check_draws(SIMULATED(2), MOST_DRAWS);
    check_draws(2, 1000);
    check_draws(3, 1000);
}
