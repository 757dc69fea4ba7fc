#include <stdio.h>

#include "tests/cli/command.h"

TestSuite(batches, .init = scratch_enter, .fini = scratch_leave, .timeout = 60);

#define REPORTED "infer --output y.npy@1 --report report.json "

/* Returns the number of steps, after checking against the result for all rows at once. */
static double steps_for(const char *output, int batch) {
    outcome result =
        run_ok(line_of("infer --model %/rows.onnx@0 --input %/rows.npy@1 --simulate",
                       "--output %s=y.npy@1 --batch %d --report report.json", output, batch));
    char expected[sizeof FIXTURES + 64];
    snprintf(expected, sizeof expected, "%srows_%s.npy", FIXTURES, output);
    expect_close("y.npy", expected);
    double steps = reported(NULL, "steps");
    cr_expect_eq(strstr(result.err.bytes, "running all 10 rows at once") != NULL, steps == 1);
    return steps;
}

Test(batches, a_model_that_mixes_rows_runs_whole) {
    static const char *const outputs[] = {"mean",     "centred",   "turned",  "attended",
                                          "reversed", "scrambled", "shifted", "counted"};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
        cr_expect_eq(steps_for(outputs[i], 1), 1, "%s", outputs[i]);
        cr_expect_eq(steps_for(outputs[i], 4), 1, "%s", outputs[i]);
    }
}

Test(batches, a_model_that_only_moves_rows_about_is_split) {
    static const char *const outputs[] = {"turned_back", "padded", "picked", "squared", "best"};
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++) {
        cr_expect_eq(steps_for(outputs[i], 1), 10, "%s", outputs[i]);
        cr_expect_eq(steps_for(outputs[i], 3), 4, "%s", outputs[i]);
    }
}

Test(batches, recurrent_layers_and_long_softmaxes_are_split) {
    write_zeros("x.npy", TACIT_SHAPE(300, 64, 2));
    run_ok(REPORTED "--model %/sequence.onnx@0 --input x.npy@1 --simulate --batch 150");
    cr_expect_eq(reported(NULL, "steps"), 2);
}

Test(batches, no_batch_has_one_row_if_that_would_lose_its_axis) {
    cr_expect_eq(steps_for("squeezed", 1), 5);
    cr_expect_eq(steps_for("squeezed", 3), 3);
}

Test(batches, two_rows_are_not_split_if_the_model_counts_them) {
    write_array("x.npy", ELEMENT_UINT8, TACIT_SHAPE(2, 4), (double[8]){1, 2, 3, 4});
    write_array("half.npy", ELEMENT_FLOAT32, TACIT_SHAPE(2, 4), (double[8]){0.5, 1, 1.5, 2});
    run_ok(REPORTED "--model %/share.onnx@0 --input x.npy@1 --batch 1 --simulate");
    expect_close("y.npy", "half.npy");
}

Test(batches, a_fixed_batch_takes_any_multiple_in_shared_rounds) {
    run_ok(REPORTED "--model %/cnn.onnx@0 --input %/images.npy@1");
    double rounds = reported("run", "rounds");
    run_ok(REPORTED "--model %/cnn_batch1.onnx@0 --input %/images.npy@1");
    expect_close("y.npy", FIXTURES "logits.npy");
    cr_expect_eq(reported("run", "rounds"), rounds);

    run_ok(REPORTED "--model %/cnn_batch2.onnx@0 --input %/images.npy@1 --batch 5");
    expect_close("y.npy", FIXTURES "logits.npy");
    cr_expect(reported(NULL, "batch") == 4 && reported(NULL, "steps") == 3);
}

Test(batches, a_fixed_batch_refuses_what_it_cannot_split) {
    write_array("x.npy", ELEMENT_UINT8, TACIT_SHAPE(3, 1, 8, 8), (double[192]){0});
    run_failing(REPORTED "--model %/cnn_batch2.onnx@0 --input x.npy@1", 1,
                "has shape [3, 1, 8, 8], but the model takes [2, 1, 8, 8] or a multiple");
    run_failing(REPORTED "--model %/centre_batch2.onnx@0 --input %/rows.npy@1", 1, "it mixes rows");
    run_failing(REPORTED "--model %/offset_batch2.onnx@0 --input %/rows.npy@1", 1, "it mixes rows");
}

Test(batches, no_rows_give_no_rows) {
    write_array("x.npy", ELEMENT_FLOAT32, TACIT_SHAPE(0, 1, 8, 8), NULL);
    write_array("expected.npy", ELEMENT_FLOAT32, TACIT_SHAPE(0, 4), NULL);
    for (int fixed = 0; fixed < 2; fixed++) {
        run_ok(
            line_of(REPORTED "--input x.npy@1", "--model %%/cnn%s.onnx@0", fixed ? "_batch2" : ""));
        expect_close("y.npy", "expected.npy");
        cr_expect_eq(reported(NULL, "steps"), 0);
        cr_assert(remove("y.npy") == 0);
    }
}

Test(batches, the_default_is_64_rows_or_fewer_for_a_wide_layer) {
    write_array("x.npy", ELEMENT_UINT8, TACIT_SHAPE(130, 4), (double[520]){0});
    run_ok(REPORTED "--model %/square.onnx@0 --input x.npy@1");
    cr_expect(reported(NULL, "batch") == 64 && reported(NULL, "steps") == 3);
    write_array("x.npy", ELEMENT_UINT8, TACIT_SHAPE(5, 1), (double[5]){0});
    run_ok(REPORTED "--model %/wide.onnx@0 --input x.npy@1 --simulate");
    cr_expect_eq(reported(NULL, "batch"), 3);
}

Test(batches, memory_does_not_grow_with_the_rows) {
    /* AddressSanitizer holds freed memory back, which would look like growth. */
    cr_assert(setenv("ASAN_OPTIONS", "quarantine_size_mb=0", 1) == 0);
    double peaks[2];
    for (int i = 0; i < 2; i++) {
        write_zeros("x.npy", TACIT_SHAPE(i ? 2000000 : 400000, 4));
        run_ok(REPORTED "--model %/square.onnx@0 --input x.npy@1 --batch 10000");
        peaks[i] = reported(NULL, "party_peak_memory_bytes");
    }
    /* The added rows alone take 25 MB as float32. */
    cr_expect_lt(peaks[1] - peaks[0], 10e6, "%g bytes, then %g", peaks[0], peaks[1]);
}
