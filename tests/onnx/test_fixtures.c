/* The models of fixtures/runs give ONNX Runtime's results. */
#include <criterion/criterion.h>
#include <glob.h>
#include <string.h>

#include "tests/onnx/trial.h"

TestSuite(fixtures, .timeout = 120);

/* 32 units in the last place, at 16 fraction bits. */
static const double tolerance = 0x1p-11;

static void check(const char *name, int parties, int owner) {
    trial *t = trial_of_fixture(name);
    t->owner = owner;
    run_outcome outcome = run_parties(parties, NULL, trial_program, t);
    bool failed = error_failed(&outcome.parties[0]);
    cr_expect_not(failed, "%s: %s", name, outcome.parties[0].message);
    if (!failed) {
        trial_expect_right(t, tolerance);
    }
    trial_free(t);
}

static void check_all(int parties, int owner) {
    glob_t found;
    cr_assert_eq(glob(FIXTURES "/runs/*.onnx", 0, NULL, &found), 0);
    cr_assert_geq(found.gl_pathc, 37);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        *strrchr(found.gl_pathv[i], '.') = '\0';
        check(strrchr(found.gl_pathv[i], '/') + 1, parties, owner);
    }
    globfree(&found);
}

Test(fixtures, simulated) {
    check_all(SIMULATED(2), 0);
}

Test(fixtures, simulated_with_a_public_model) {
    check_all(SIMULATED(2), TACIT_ALL);
}

Test(fixtures, two_parties) {
    check_all(2, 0);
}

static void check_known_cases(int parties, int owner) {
    static const char *const names[] = {
        "identity_square_two_outputs",
        "dropout_11",
        "dropout_13",
        "dropout_17",
        "split_11",
        "split_13",
        "grouped_by_hand",
        "torch_residual_dynamic",
        "torch_shapes_legacy_dynamic",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        check(names[i], parties, owner);
    }
}

Test(fixtures, three_parties) {
    check_known_cases(3, 1);
}

Test(fixtures, five_parties) {
    check_known_cases(5, 0);
}

Test(fixtures, public_model_and_model_of_the_client) {
    check("torch_residual_unfolded", 3, TACIT_ALL);
    check("torch_shapes_dynamic", 2, 1);
}
