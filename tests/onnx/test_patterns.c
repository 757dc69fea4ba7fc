/* What is recognised, and what that makes public. test_fixtures.c checks the results. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/onnx/architecture.h"
#include "tests/onnx/trial.h"

static tacit_party *party;

static void join(void) {
    party = simulating_party();
}

static void leave(void) {
    tacit_leave(party);
}

TestSuite(patterns, .init = join, .fini = leave);

static const model_summary *expect_shortcuts(const char *name, const char *expected) {
    const tacit_model *model =
        tacit_model_load(party, path_of(FIXTURES "/runs/%s.onnx", name).text, 0);
    cr_assert(tacit_ok(party), "%s", tacit_error(party));
    char found[512] = "", *end = found;
    for (size_t i = 0; i < model->described->n_shortcuts; i++) {
        end = stpcpy(stpcpy(end, i ? " " : ""), model->described->shortcuts[i]->instead->op_type);
    }
    cr_expect_str_eq(found, expected, "%s has '%s'", name, found);
    return model_summarize(model);
}

static size_t public_reals(const model_summary *summary) {
    size_t count = 0;
    for (size_t i = 0; i < summary->public_tensor_count; i++) {
        count += summary->public_tensors[i].reals != NULL;
    }
    return count;
}

Test(patterns, activations_in_any_order_of_factors) {
    const model_summary *summary =
        expect_shortcuts("pattern_activations", "Gelu Gelu Gelu Gelu Gelu Swish");
    cr_expect_eq(summary->secret_values, 0);
    expect_message(summary->public_tensors[0].reason, "a constant of Gelu 'mul");
}

Test(patterns, norms_over_any_axes) {
    expect_shortcuts("pattern_norms",
                     "LayerNorm LayerNorm LayerNorm RMSNorm RMSNorm RMSNorm RMSNorm");
}

Test(patterns, lookalikes_keep_their_constants_secret) {
    const model_summary *summary = expect_shortcuts("pattern_lookalikes", "");
    cr_expect_eq(public_reals(summary), 0);
    cr_expect_not(summary->has_masks);
}

Test(patterns, a_learned_temperature_or_epsilon_stays_secret) {
    cr_expect_eq(public_reals(expect_shortcuts("pattern_learned_scalars", "")), 0);
}

Test(patterns, masks_stay_secret_and_scales_do_not) {
    const model_summary *summary =
        expect_shortcuts("pattern_masks", "Scores Scores MaskedSoftmax MaskedSoftmax MaskedSoftmax "
                                          "MaskedSoftmax MaskedSoftmax");
    cr_expect_eq(public_reals(summary), 3);
    cr_expect(summary->has_masks);
}

Test(patterns, of_exported_transformers) {
    expect_shortcuts("bert_opset_14", "LayerNorm Scores MaskedSoftmax LayerNorm Gelu LayerNorm");
    expect_shortcuts("gpt2", "Scores MaskedSoftmax Gelu");
    expect_shortcuts("llama_opset_23", "Swish");
}

Test(patterns, a_huge_value_whose_size_could_show_is_refused) {
    static const char *const names[] = {"mask_as_output", "mask_of_log_softmax",
                                        "mask_in_a_compared_sum", "mask_that_is_positive"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        trial *t = trial_new(path_of(FIXTURES "/patterns/%s.onnx", names[i]).text);
        expect_message(trial_simulate(t).message, "too large");
        trial_free(t);
    }
}

Test(patterns, masks_work_at_the_precision_of_training_and_are_refused_beyond) {
    trial *t = trial_of_fixture("pattern_masks");
    run_parties_ok(3, TACIT_OPTIONS(.frac_bits = 21, .check_ranges = true), trial_program, t);
    trial_expect_right(t, 0x1p-11);
    run_outcome outcome =
        run_parties(SIMULATED(2), TACIT_OPTIONS(.frac_bits = 22), trial_program, t);
    expect_message(outcome.parties[0].message, "too large");
    trial_free(t);
}
