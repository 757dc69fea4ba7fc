#include <criterion/criterion.h>
#include <math.h>

#include "src/nn/pooled_statistics.h"
#include "tests/support/parties.h"

TestSuite(standardize, .timeout = 60);

enum { MOST_OWNERS = 5, TABLE_COLUMNS = 30, COLUMNS = TABLE_COLUMNS + 11 };

/* Half of an owner's rows lie one deviation above its mean and half one below, so two rows stand
 * for any even number of them. */
typedef struct {
    int owners;
    int64_t rows[MOST_OWNERS];
    double means[MOST_OWNERS][COLUMNS], deviations[MOST_OWNERS][COLUMNS];
    double x[2 * MOST_OWNERS][COLUMNS], z[2 * MOST_OWNERS][COLUMNS];
    double mean[COLUMNS], factor[COLUMNS];
} trial;

static void fill_owner(trial *t, int owner, int frac_bits) {
    double edge = ldexp(1, 62 - 2 * frac_bits) - 0.5, side = owner % 2 ? -1 : 1;
    double currency = frac_bits > 20 ? 0.1 : 1; /* 24 bits accept values below 16,384 only */
    const double special[COLUMNS - TABLE_COLUMNS][2] = {
        {(52000 + 9000 * owner) * currency, 31000 * currency}, /* incomes */
        {0, 0},                                                /* constants */
        {edge, 0},
        {-1.0 / 3, 0},
        {0, edge}, /* the largest variance, within owners and between them */
        {side * edge, 0},
        {side * edge / 2, edge / 2},
        {edge, 0.00265}, /* a large mean with a tiny spread */
        {-edge + 0.006 * owner, 0.002},
        {owner ? -edge : edge, 0.00265}, /* one owner far from the others */
        {0, owner ? 0 : edge},
    };
    for (int column = 0; column < COLUMNS; column++) {
        /* The breast-cancer table's variances run from 7e-6 to 3e5. */
        double spread = sqrt(7e-6 * pow(3.3e5 / 7e-6, column / (TABLE_COLUMNS - 1.0)));
        const double *pair = column < TABLE_COLUMNS ? (double[]){spread * (2 + owner / 7.0), spread}
                                                    : special[column - TABLE_COLUMNS];
        t->means[owner][column] = pair[0];
        t->deviations[owner][column] = pair[1];
        t->x[owner][column] = pair[0] - pair[1];
        t->x[t->owners + owner][column] = pair[0] + pair[1];
    }
}

static void program(tacit_party *party, void *context) {
    trial *t = context;
    block_moments blocks[MOST_OWNERS];
    int64_t rows = 0;
    for (int owner = 0; owner < t->owners; owner++) {
        bool own = tacit_acts_for(party, owner);
        blocks[owner] = (block_moments){owner,
                                        t->rows[owner],
                                        0,
                                        COLUMNS,
                                        own ? t->means[owner] : NULL,
                                        own ? t->deviations[owner] : NULL};
        rows += t->rows[owner];
    }
    standardizer fitted =
        standardizer_fit(party, blocks, (size_t)t->owners, rows, TACIT_SHAPE(COLUMNS));
    tacit_tensor x =
        tacit_input(party, "x", 1, TACIT_SHAPE(2 * (int64_t)t->owners, COLUMNS), t->x[0]);
    bool sees = tacit_acts_for(party, 0);
    tacit_opening openings[] = {
        {standardizer_apply(&fitted, x), 0, sees ? t->z[0] : NULL, tacit_count(x)},
        {fitted.mean, 0, sees ? t->mean : NULL, COLUMNS},
        {fitted.factor, 0, sees ? t->factor : NULL, COLUMNS}};
    if (tacit_open_many(openings, 3) != TACIT_OK) {
        return; /* the harness reports it */
    }
}

static void expect_column(const trial *t, int column, int frac_bits) {
    long double rows = 0, offset = 0, variance = 0, origin = t->means[0][column];
    for (int owner = 0; owner < t->owners; owner++) {
        rows += t->rows[owner];
        offset += t->rows[owner] * (t->means[owner][column] - origin);
    }
    long double mean = origin + offset / rows;
    for (int owner = 0; owner < t->owners; owner++) {
        variance +=
            t->rows[owner] / rows *
            (powl(t->means[owner][column] - mean, 2) + powl(t->deviations[owner][column], 2));
    }
    double deviation = variance > 0 ? (double)sqrtl(variance) : 1;
    double precision = ldexp(1, -(int)fmin(frac_bits - 4, 17));
    cr_expect_float_eq(t->factor[column] * deviation, 1, precision + 1e-6, "column %d", column);
    cr_expect_float_eq((double)(t->mean[column] - mean) / deviation, 0, 1e-4, "column %d", column);
    for (int row = 0; row < 2 * t->owners; row++) {
        double z = (double)(t->x[row][column] - mean) / deviation;
        cr_expect_float_eq(t->z[row][column], z, fmax(0.02, 2 * precision * fabs(z)),
                           "column %d: %.9g, not %.9g", column, t->z[row][column], z);
    }
}

static void check(int parties, int frac_bits, const int64_t *rows) {
    int owners = parties < 0 ? -parties : parties;
    trial t = {.owners = owners};
    for (int owner = 0; owner < owners; owner++) {
        t.rows[owner] = rows[owner];
        fill_owner(&t, owner, frac_bits);
    }
    run_parties_ok(parties, TACIT_OPTIONS(.frac_bits = (uint32_t)frac_bits), program, &t);
    for (int column = 0; column < COLUMNS; column++) {
        expect_column(&t, column, frac_bits);
    }
}

Test(standardize, every_scale_of_column_on_shares) {
    check(2, 16, (int64_t[]){300, 270});
    check(3, 20, (int64_t[]){2, 500, 68});
    check(5, 16, (int64_t[]){100, 2, 200, 68, 200});
}

Test(standardize, nothing_overflows_with_any_number_of_rows) {
    for (int frac_bits = 16; frac_bits <= 24; frac_bits += 4) {
        check(SIMULATED(2), frac_bits, (int64_t[]){2, 2});
        check(SIMULATED(2), frac_bits, (int64_t[]){2, (int64_t)1 << (frac_bits < 20 ? 29 : 36)});
        check(SIMULATED(5), frac_bits, (int64_t[]){1000000, 2, 4, 30000000, 1000});
    }
}

Test(standardize, too_few_fraction_bits_for_the_rows_are_refused) {
    trial t = {.owners = 2, .rows = {10000, 10000}};
    run_outcome outcome = run_parties(SIMULATED(2), TACIT_OPTIONS(.frac_bits = 8), program, &t);
    cr_expect(strstr(outcome.parties[0].message, "20000 rows need more than 8 fraction bits"));
}
