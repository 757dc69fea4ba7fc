/* Non-linear functions, and the losses that are built on them. */
#include "tacit/functions.h"

#include <math.h>
#include <string.h>

#include "src/onnx/elementwise.h"
#include "src/tensor/runtime.h"

static bool record_function(call *c, tacit_tensor (*function)(tacit_tensor x)) {
    return record_unary(c, NULL, function);
}

#define RECORD_FUNCTION(name)                                                                      \
    static bool record_##name(call *c) {                                                           \
        return record_function(c, tacit_##name);                                                   \
    }
RECORD_FUNCTION(cos)
RECORD_FUNCTION(erf)
RECORD_FUNCTION(exp)
RECORD_FUNCTION(log)
RECORD_FUNCTION(reciprocal)
RECORD_FUNCTION(sigmoid)
RECORD_FUNCTION(sin)
RECORD_FUNCTION(softplus)
RECORD_FUNCTION(tanh)

/* Attention takes the root of a dimension. */
static bool record_sqrt(call *c) {
    return record_unary(c, sqrt, tacit_sqrt);
}

static bool record_gelu(call *c) {
    const char *form = node_string(c->node, "approximate", "none");
    if (strcmp(form, "none") != 0 && strcmp(form, "tanh") != 0) {
        return CALL_UNSUPPORTED(c, "the approximation '%.32s' is not supported", form);
    }
    return record_function(c, strcmp(form, "tanh") == 0 ? tacit_gelu_tanh : tacit_gelu);
}

static bool record_pow(call *c) {
    operand x = call_input(c, 0);
    double exponent = 0;
    tacit_shape shape;
    if (!type_is_real(x.type)) {
        return CALL_UNSUPPORTED(c, "it takes real numbers, not %s", onnx_type_name(x.type));
    }
    return call_public_real(c, 1, "exponent", &exponent) &&
           call_common_shape(c, x.shape, call_input(c, 1).shape, &shape) &&
           call_return(c, tacit_pow(call_tensor(c, 0), exponent)) &&
           operand_reshape(c, c->outputs, shape);
}

static bool record_softmax(call *c) {
    return call_along_axis(c, tacit_softmax);
}

static bool record_log_softmax(call *c) {
    return call_along_axis(c, tacit_log_softmax);
}

/* For scores of [batch, classes, ...]: each class's weight where it is the target, and else 0. */
static bool weigh_targets(call *c, tacit_tensor *weights) {
    tacit_shape shape = call_input(c, 0).shape;
    tacit_shape expected = shape;
    operand target = call_input(c, 1);
    expected.dims[1] = 1;
    if (shape.rank < 2 || target.shape.rank != shape.rank - 1 ||
        target.shape.dims[0] != shape.dims[0] || onnx_type_held_as(target.type) != TACIT_INTEGER ||
        memcmp(target.shape.dims + 1, shape.dims + 2, (size_t)(shape.rank - 2) * sizeof(int64_t)) !=
            0) {
        return CALL_INVALID(c, "it needs one integer target for each set of scores in %s",
                            shape_to_text(shape).text);
    }
    tacit_shape column = shape_per_channel(shape);
    operand classes = {.type = ONNX_INT64};
    number *indices = operand_new_numbers(c, &classes, column);
    if (!indices) {
        return false;
    }
    /* In the ignored class's place stands a number that no valid target has. */
    int64_t ignored = node_integer(c->node, "ignore_index", -1);
    for (int64_t i = 0; i < shape.dims[1]; i++) {
        indices[i].integer = i == ignored ? -1 : i;
    }
    *weights =
        tacit_eq(tacit_reshape(call_tensor(c, 1), expected), operand_tensor(c->party, classes));
    if (call_has_input(c, 2)) {
        *weights = tacit_mul(*weights, tacit_reshape(call_tensor(c, 2), column));
    }
    return true;
}

static bool return_likelihood_loss(call *c, tacit_tensor log_probabilities) {
    const char *reduction = node_string(c->node, "reduction", "mean");
    tacit_tensor weights;
    if (!type_is_real(call_input(c, 0).type)) {
        return CALL_INVALID(c, "its scores must be real numbers");
    }
    if (!weigh_targets(c, &weights)) {
        return false;
    }
    tacit_tensor terms = tacit_neg(tacit_mul(log_probabilities, weights));
    if (strcmp(reduction, "none") == 0) {
        return call_return(c, tacit_sum(terms, TACIT_AXES(1), false));
    }
    tacit_tensor total = tacit_sum(terms, TACIT_ALL_AXES, false);
    if (strcmp(reduction, "mean") == 0) {
        return call_return(c, tacit_div(total, tacit_sum(weights, TACIT_ALL_AXES, false)));
    }
    return strcmp(reduction, "sum") == 0
               ? call_return(c, total)
               : CALL_UNSUPPORTED(c, "the reduction '%.32s' is not supported", reduction);
}

static bool record_likelihood_loss(call *c) {
    return return_likelihood_loss(c, call_tensor(c, 0));
}

static bool record_cross_entropy(call *c) {
    return return_likelihood_loss(c, tacit_log_softmax(call_tensor(c, 0), 1));
}

#define ALONG_AXIS .attributes = {{"axis", .kind = ATTRIBUTE_INT}}
#define LOSS                                                                                       \
    .attributes = {{"ignore_index", .kind = ATTRIBUTE_INT}, {"reduction", .kind = ATTRIBUTE_STRING}}

const onnx_operator function_operators[] = {
    {"Cos", 1, 1, .record = record_cos},
    {"Erf", 1, 1, .record = record_erf},
    {"Exp", 1, 1, .record = record_exp},
    {"Gelu", 1, 1, .attributes = {{"approximate", .kind = ATTRIBUTE_STRING}},
     .record = record_gelu},
    {"Log", 1, 1, .record = record_log},
    {"LogSoftmax", 1, 1, ALONG_AXIS, .record = record_log_softmax},
    {"NegativeLogLikelihoodLoss", 2, 3, LOSS, .record = record_likelihood_loss},
    {"Pow", 2, 2, .public_inputs = {NULL, "exponent"}, .record = record_pow},
    {"Reciprocal", 1, 1, .record = record_reciprocal},
    {"Sigmoid", 1, 1, .record = record_sigmoid},
    {"Sin", 1, 1, .record = record_sin},
    {"Softmax", 1, 1, ALONG_AXIS, .record = record_softmax},
    {"SoftmaxCrossEntropyLoss", 2, 3, .refused_output = "log_prob", LOSS,
     .record = record_cross_entropy},
    {"Softplus", 1, 1, .record = record_softplus},
    {"Sqrt", 1, 1, .in_clear = true, .record = record_sqrt},
    {"Tanh", 1, 1, .record = record_tanh},
    {0},
};
