/* Ceilings on the functions' costs, so that none grows unnoticed. */
#include <criterion/criterion.h>

#include "tests/math/sweeps.h"

static tacit_party *planner;

static void begin_planning(void) {
    cr_assert_eq(party_join_for_planning(&planner, NULL, 2), TACIT_OK);
}

static void end_planning(void) {
    tacit_leave(planner);
}

TestSuite(costs, .init = begin_planning, .fini = end_planning);

static tacit_tensor rows_of(int64_t rows, int64_t length) {
    return tacit_broadcast(filled(planner, TACIT_SHARED, 1, 0), TACIT_SHAPE(rows, length));
}

static void expect_at_most(tacit_tensor y, uint64_t rounds, uint64_t party_bytes,
                           uint64_t dealer_bytes) {
    mpc_cost cost = cost_of(y);
    cr_assert(tacit_ok(planner), "%s", tacit_error(planner));
    uint64_t count = tacit_count(y);
    cr_expect(cost.rounds <= rounds && cost.party_bytes <= party_bytes * count &&
                  cost.dealer_bytes <= dealer_bytes * count,
              "%d rounds, %d and %d bytes, where %d, %d and %d will do", (int)cost.rounds,
              (int)(cost.party_bytes / count), (int)(cost.dealer_bytes / count), (int)rounds,
              (int)party_bytes, (int)dealer_bytes);
}

Test(costs, of_what_models_use_most) {
    expect_at_most(tacit_softmax(rows_of(100, 10), 1), 25, 190, 465);
    expect_at_most(tacit_softmax(rows_of(1536, 128), 1), 43, 135, 305);
    expect_at_most(tacit_gelu(rows_of(128, 3072)), 8, 90, 210);
    expect_at_most(tacit_sigmoid(rows_of(128, 128)), 8, 90, 210);
    expect_at_most(tacit_rsqrt(rows_of(128, 128)), 14, 170, 465);
}

Test(costs, private_values_need_no_traffic) {
    tacit_tensor x = filled(planner, 1, 100, 0);
    for (size_t i = 0; i < catalog_size; i++) {
        expect_at_most(apply_listed(&catalog[i], x), 0, 0, 0);
    }
    for (row_function f = 0; f < ROW_FUNCTIONS; f++) {
        expect_at_most(apply_to_rows(f, x), 0, 0, 0);
    }
    expect_at_most(tacit_div(x, x), 0, 0, 0);
}
