#include <stdlib.h>

#include "tests/cli/command.h"

TestSuite(example, .timeout = 120);

static double number_after(const char *text, const char *start) {
    const char *found = strstr(text, start);
    cr_assert(found, "\"%s\" is missing from:\n%s", start, text);
    return strtod(found + strlen(start), NULL);
}

Test(example, trains_a_network_under_launch) {
    outcome result = run_ok("launch --threads 1 -- " TEST_BUILD_ROOT "/tests/nn/train");
    const char *out = result.out.bytes;
    cr_expect_lt(number_after(out, "step 75: loss"), number_after(out, "step 0: loss") / 3, "%s",
                 out);
    cr_expect_geq(number_after(out, "new points:"), 90, "%s", out);
}

Test(example, trains_privately_under_launch) {
    outcome result = run_ok("launch --threads 1 -- " TEST_BUILD_ROOT "/tests/nn/train_privately");
    const char *out = result.out.bytes;
    cr_expect_float_eq(number_after(out, "slope"), 1, 0.3, "%s", out);
    cr_expect_float_eq(number_after(out, "epsilon"), 1, 0.011, "%s", out);
}
