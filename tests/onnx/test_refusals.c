/* The models of fixtures/refused stop with their reason, and tell peers nothing private. */
#include <criterion/criterion.h>
#include <glob.h>
#include <string.h>

#include "tests/onnx/trial.h"

TestSuite(refusals, .timeout = 60);

static const struct {
    const char *name;
    tacit_status status;
    const char *message;
} refusals[] = {
    {"three_operators", TACIT_UNSUPPORTED,
     ": NonZero, Relu (of the domain com.example), StringNormalizer;"},
    {"nested_graphs", TACIT_UNSUPPORTED, "not supported: If;"},
    {"old_opset", TACIT_UNSUPPORTED, "opset 5"},
    {"future_opset", TACIT_UNSUPPORTED, "opset 99"},
    {"unknown_attribute", TACIT_UNSUPPORTED, "Relu 'relu0': the attribute 'alpha'"},
    {"retired_attribute", TACIT_UNSUPPORTED, "'axis' is not supported in opset 18"},
    {"training_statistics", TACIT_UNSUPPORTED, "its statistics output"},
    {"whole_dropout", TACIT_INVALID, "Dropout 'dropout0': its ratio must be"},
    {"training_by_default", TACIT_UNSUPPORTED, "training_mode"},
    {"dropout_mask", TACIT_UNSUPPORTED, "its mask output"},
    {"pool_indices", TACIT_UNSUPPORTED, "MaxPool 'maxpool0': the model uses its indices output"},
    {"pad_mode", TACIT_UNSUPPORTED, "the mode 'mirror'"},
    {"volume", TACIT_UNSUPPORTED, "1 to 3 spatial axes"},
    {"same_and_dilated", TACIT_UNSUPPORTED, "runtimes disagree on auto_pad"},
    {"same_and_skipping", TACIT_UNSUPPORTED, "runtimes disagree on auto_pad"},
    {"vast_pool", TACIT_UNSUPPORTED, "padding can be at most 1024"},
    {"computed_exponent", TACIT_UNSUPPORTED, "the exponent of Pow 'pow0' must be stored"},
    {"secret_modulus", TACIT_UNSUPPORTED, "a stored number is public only if"},
    {"rounding_cast", TACIT_UNSUPPORTED, "from float32 to int8"},
    {"resize_to_region", TACIT_UNSUPPORTED, "'tf_crop_and_resize' is not supported"},
    {"resize_by_nothing", TACIT_UNSUPPORTED, "leaves the length as it is"},
    {"lstm_clip", TACIT_UNSUPPORTED, "the attribute 'clip'"},
    {"lstm_activation", TACIT_UNSUPPORTED, "the activation 'Elu'"},
    {"gru_weights", TACIT_INVALID, "of shape [1, 3, 1], not float32 of shape [1, 4, 1]"},
    {"einsum_equation", TACIT_INVALID, "its equation is malformed"},
    {"scatter_out_of_range", TACIT_INVALID, "index 2 is outside axis 1"},
    {"complex_weight", TACIT_UNSUPPORTED, "element type 14"},
    {"shape_from_input", TACIT_UNSUPPORTED, "cannot come from the input 'y'"},
    {"axes_from_data", TACIT_UNSUPPORTED, "cannot come from ArgMax 'argmax0'"},
    {"narrow_arithmetic", TACIT_UNSUPPORTED, "uint8 wraps around"},

    {"nan_weight", TACIT_OUT_OF_RANGE, "element 2 of the tensor 'w0' is NaN or infinite"},
    {"infinite_weight", TACIT_OUT_OF_RANGE, "element 0 of the tensor 'w0' is NaN or infinite"},
    {"huge_weight", TACIT_OUT_OF_RANGE, "weight 'add0:1' is too large at [1]"},
    {"zero_divisor", TACIT_OUT_OF_RANGE, "element 3 of the tensor 'w0' is a divisor too close"},
    {"negative_variance", TACIT_OUT_OF_RANGE, "'w3' is not a positive variance"},
    {"coarse_once_folded", TACIT_OUT_OF_RANGE, "standardise the inputs before the first layer"},
    {"huge_once_folded", TACIT_OUT_OF_RANGE, "once batch norm is folded in"},

    {"undefined_value", TACIT_BAD_FILE, "'nowhere' is read, but nothing"},
    {"cycle", TACIT_BAD_FILE, "'add0_0' is read, but nothing"},
    {"defined_twice", TACIT_BAD_FILE, "defined twice"},
    {"missing_input", TACIT_BAD_FILE, "cannot have 1 inputs"},
    {"attribute_type", TACIT_BAD_FILE, "'axis' has the wrong type"},
    {"vast_tensor", TACIT_BAD_FILE, "does not hold the 2147483648 values"},
    {"overflowing_tensor", TACIT_BAD_FILE, "more than 2^32 values"},
    {"vast_reflection", TACIT_BAD_FILE, "far more memory"},
    {"vast_result", TACIT_INVALID, "more than 2^32 values"},
    {"wrong_channels", TACIT_INVALID, "Conv 'conv0'"},
    {"zero_stride", TACIT_INVALID, "'strides' must be 2 numbers from 1"},
    {"wrong_reshape", TACIT_INVALID, "[1, 2, 4, 4] cannot take the shape [5, -1]"},
    {"index_out_of_range", TACIT_INVALID, "index 4 is outside axis 2"},
    {"division_by_zero", TACIT_INVALID, "divides by zero"},
    {"tensor_as_sequence", TACIT_INVALID, "its input 0 must be a sequence"},
    {"sequence_as_tensor", TACIT_INVALID, "Relu 'relu1': its input 0 must be a tensor"},
    {"sequence_as_output", TACIT_BAD_FILE, "but computes a sequence"},
    {"sequence_too_short", TACIT_INVALID, "one of the sequence's 2"},
    {"sequence_of_wrong_sizes", TACIT_INVALID, "does not split into those sizes"},
};

static trial *trial_of_refusal(const char *name) {
    return trial_new(path_of(FIXTURES "/refused/%s.onnx", name).text);
}

Test(refusals, each_has_its_reason) {
    glob_t found;
    cr_assert_eq(glob(FIXTURES "/refused/*", 0, NULL, &found), 0);
    cr_expect_eq(found.gl_pathc, sizeof refusals / sizeof *refusals);
    globfree(&found);
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++) {
        trial *t = trial_of_refusal(refusals[i].name);
        mpc_error error = trial_simulate(t);
        cr_expect_eq(error.status, refusals[i].status, "%s: %s", refusals[i].name, error.message);
        expect_message(error.message, refusals[i].message);
        cr_expect_null(strstr(error.for_peers, ".onnx"), "%s", error.for_peers);
        cr_expect_null(strstr(error.for_peers, "'w0'"), "%s", error.for_peers);
        trial_free(t);
    }
}

typedef struct {
    path_text path;
    bool loaded[3];
} attempt;

static void load_at_party_1(tacit_party *party, void *context) {
    attempt *a = context;
    tacit_model_load(party, tacit_rank(party) == 1 ? a->path.text : NULL, 1);
    a->loaded[tacit_rank(party)] = tacit_ok(party);
}

/* Loading fails everywhere, so that no input is ever shared. */
static void expect_all_stop(const char *name, const char *at_owner, const char *at_peers) {
    attempt a = {.path = path_of(FIXTURES "/refused/%s.onnx", name)};
    run_outcome outcome = run_parties(3, NULL, load_at_party_1, &a);
    for (int rank = 0; rank < 3; rank++) {
        const char *message = outcome.parties[rank].message;
        cr_expect_not(a.loaded[rank]);
        expect_message(message, rank == 1 ? at_owner : at_peers);
        cr_expect(rank == 1 || !strstr(message, name), "%s", message);
    }
}

Test(refusals, every_party_hears_of_every_unsupported_operator) {
    expect_all_stop("three_operators", "NonZero, Relu", "NonZero, Relu");
}

Test(refusals, peers_hear_of_a_bad_weight_but_not_which) {
    expect_all_stop("nan_weight", "element 2", "a weight of the model is NaN");
}

Test(refusals, peers_hear_of_a_missing_file_but_not_its_path) {
    expect_all_stop("absent", "absent.onnx: No such file", "the model's file cannot be read");
}
