#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/cli/training.h"

TestSuite(train, .init = scratch_enter, .fini = scratch_leave, .timeout = 60);

/* The saved model must give what PyTorch's trained network gives. */
static outcome expect_as_pytorch(const char *name, const char *input, const char *options) {
    outcome result = run_ok(
        line_of(TWO_EPOCHS, "%s%s", options, strstr(options, "--batch") ? "" : " --batch 5"));
    run_ok(line_of("infer --model out.onnx@0 --output y.npy@1 --simulate --frac-bits 20",
                   "--input %%/train/%s.npy@1", input));
    char expected[sizeof FIXTURES + 64];
    snprintf(expected, sizeof expected, "%strain/after_%s.npy", FIXTURES, name);
    expect_close("y.npy", expected);
    cr_assert(remove("out.onnx") == 0);
    return result;
}

Test(train, rows_split_between_two_owners) {
    outcome result =
        expect_as_pytorch("sgd", "x", CLASSIFIER BY_ROWS "--lr 0.2 --report report.json");
    cr_expect(reported(NULL, "rows") == 14 && reported(NULL, "batch") == 5);
    cr_expect_eq(reported(NULL, "steps"), 6);
    expect_text(result.err.bytes, "6 steps in");
    cr_expect_eq(line_count(&result.err), 1);
    cr_expect_eq(result.out.size, 0, "nothing is opened unless it is asked for");
}

Test(train, columns_and_labels_split_between_three_owners) {
    expect_as_pytorch("sgd", "x",
                      CLASSIFIER "--join columns --input %/train/x_left.npy@0 --input "
                                 "%/train/x_right.npy@1 --labels %/train/classes.npy@2 --lr 0.2");
}

Test(train, every_loss_and_optimiser_follows_pytorch) {
    static const char *const cases[][2] = {
        {"nesterov",
         CLASSIFIER BY_ROWS "--lr 0.2 --momentum 0.9 --nesterov --weight-decay 0.1 --no-shuffle"},
        {"adam", CLASSIFIER BY_ROWS "--optimizer adam --weight-decay 0.1"},
        {"adamw", CLASSIFIER BY_ROWS "--optimizer adamw --weight-decay 0.1"},
        {"frozen", CLASSIFIER BY_ROWS "--lr 0.2 --freeze hidden.w* --freeze hidden.bias"},
        {"bce", REGRESSOR "--lr 0.2 --loss bce"},
        {"mse", REGRESSOR "--lr 0.2 --loss mse"},
        {"l1", REGRESSOR "--lr 0.2 --loss l1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char options[512];
        snprintf(options, sizeof options, "%s --simulate", cases[i][1]);
        expect_as_pytorch(cases[i][0], "x", options);
    }
}

Test(train, uneven_micro_batches_give_the_whole_batch_s_result) {
    expect_as_pytorch("sgd", "x", CLASSIFIER BY_ROWS "--lr 0.2 --micro-batch 2");
    expect_as_pytorch("sgd", "x", CLASSIFIER BY_ROWS "--lr 0.2 --micro-batch 1 --simulate");
}

Test(train, a_fixed_batch_takes_any_number_of_rows) {
    outcome result =
        expect_as_pytorch("sgd", "x", MODEL("classifier_batch1") BY_ROWS "--lr 0.2 --simulate");
    expect_no_text(result.err.bytes, "fixed batch");
    result = expect_as_pytorch("sgd", "x", MODEL("classifier_batch2") BY_ROWS "--lr 0.2");
    expect_text(result.err.bytes, "a fixed batch of 2");
}

Test(train, batch_norm_sees_each_micro_batch_by_itself) {
    expect_as_pytorch("normed", "x", MODEL("normed") BY_ROWS "--lr 0.05 --simulate");
    outcome result =
        expect_as_pytorch("normed_in_parts", "x",
                          MODEL("normed") BY_ROWS "--lr 0.05 --batch 8 --micro-batch 4 --simulate");
    expect_text(result.err.bytes, "each micro-batch by itself");
}

Test(train, a_standardised_model_takes_raw_inputs) {
    outcome result =
        expect_as_pytorch("standardized", "raw", CLASSIFIER RAW_ROWS "--lr 0.2 --standardize");
    expect_no_text(result.err.bytes, "warning");
}

static double figure_after(const outcome *result, const char *start) {
    const char *line = strstr(result->out.bytes, start);
    cr_assert(line, "\"%s\" is missing from:\n%s", start, result->out.bytes);
    return strtod(line + strlen(start), NULL);
}

Test(train, figures_are_pytorch_s_and_change_nothing) {
    outcome result = expect_as_pytorch(
        "sgd", "x", CLASSIFIER BY_ROWS HELD_OUT "--lr 0.2 --show-loss all --show-accuracy 1");
    small_array expected = read_array(FIXTURES "train/figures.npy");
    cr_expect_float_eq(figure_after(&result, "epoch 2, step 6: training loss "), expected.values[0],
                       1e-3);
    cr_expect_float_eq(figure_after(&result, "epoch 2, step 6: held-out loss "), expected.values[1],
                       1e-3);
    cr_expect_float_eq(figure_after(&result, "epoch 2, step 6: held-out accuracy "),
                       100 * expected.values[2] / 14, 0.01);
    cr_expect_eq(line_count(&result.out), 6);

    result = run_ok(TRAIN CLASSIFIER BY_ROWS HELD_OUT
                    "--batch 5 --steps 5 --show-every 4 --show-accuracy 0 --simulate");
    expect_text(result.out.bytes, "epoch 2, step 4: held-out accuracy");
    expect_text(result.out.bytes, "epoch 2, step 5: held-out accuracy");
    cr_expect_eq(line_count(&result.out), 2);
}

Test(train, revealed_gradients_are_saved_under_harmless_names) {
    outcome result = expect_as_pytorch(
        "sgd", "x",
        MODEL("odd_names") BY_ROWS "--lr 0.2 --micro-batch 3 --reveal-gradients --gradients g@0");
    expect_text(result.err.bytes, "unprotected");
    expect_close("g/0/head.weight.npy", FIXTURES "train/gradient.npy");
    cr_expect_str_eq(scratch_listing(), "g y.npy ");
    cr_assert(chdir("g") == 0);
    cr_expect_str_eq(scratch_listing(), "0 1 2 3 4 5 ");
    cr_assert(chdir("5") == 0);
    const char *files = scratch_listing();
    expect_text(files, "%2E.%2Fup%1B[2J.npy ");
    expect_text(files, "bbb%~1.npy ");
    expect_text(files, "bbb%~3.npy ");
    cr_assert(chdir("../..") == 0);
}

Test(train, a_public_model_may_go_to_several_recipients) {
    run_ok(
        TWO_EPOCHS
        "--model %/train/classifier.onnx@all " BY_ROWS
        "--lr 0.2 --batch 5 --reveal-gradients --output other.onnx@1 --output everyone.onnx@all");
    static const char *const names[] = {"out", "other", "everyone"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        run_ok(line_of("infer --input %/train/x.npy@1 --output y.npy@1 --simulate",
                       "--model %s.onnx@0", names[i]));
        expect_close("y.npy", FIXTURES "train/after_sgd.npy");
    }
}

Test(train, a_step_of_the_small_cnn_stays_within_its_costs) {
    write_small_cnn();
    /* The first step is cheaper, since the weights are still private. */
    double rounds[2], bytes[2];
    for (int i = 0; i < 2; i++) {
        run_ok(line_of("train --model cnn.onnx@0 --input x.npy@0 --input x.npy@1 --labels "
                       "labels.npy@0 --labels labels.npy@1 --output out.onnx@0 --batch 100",
                       "--momentum 0.9 --report report.json --steps %d", i + 1));
        rounds[i] = reported("run", "rounds");
        bytes[i] = reported("run", "party_bytes");
    }
    cr_expect_leq(rounds[1] - rounds[0], 120, "%g rounds", rounds[1] - rounds[0]);
    cr_expect_leq(bytes[1] - bytes[0], 50e6, "%g bytes", bytes[1] - bytes[0]);
}
