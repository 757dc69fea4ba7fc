/* What the parties record for a recognised pattern, where no ONNX operator says it. */
#include <string.h>

#include "src/math/masks.h"
#include "src/nn/nn.h"
#include "src/onnx/call.h"
#include "src/tensor/runtime.h"
#include "tacit/ops.h"

typedef tacit_tensor norm_function(const call *c, tacit_tensor x, int first_axis);

static tacit_tensor layer_norm(const call *c, tacit_tensor x, int first_axis) {
    return tacit_layer_norm(x, first_axis, TACIT_NONE, TACIT_NONE,
                            node_real(c->node, "epsilon", 0));
}

static tacit_tensor rms_norm(const call *c, tacit_tensor x, int first_axis) {
    return tacit_rms_norm(x, first_axis, TACIT_NONE, node_real(c->node, "epsilon", 0));
}

/* The normalised axes go last, and then back to their places. */
static bool record_norm(call *c, norm_function *norm) {
    int64_t rank = call_input(c, 0).shape.rank;
    integer_list listed;
    tacit_shape axes, order = {0}, back = {.rank = rank};
    if (!call_integers(c, NO_INPUT, "axes", &listed) || !call_axes(c, listed, rank, &axes)) {
        return false;
    }
    unsigned normalised = 0;
    for (int64_t i = 0; i < axes.rank; i++) {
        normalised |= 1U << axes.dims[i];
    }
    for (int64_t i = 0; i < 2 * rank; i++) {
        if ((normalised >> (i % rank) & 1) == i / rank) {
            back.dims[i % rank] = order.rank;
            order.dims[order.rank++] = i % rank;
        }
    }
    tacit_tensor x = tacit_permute(call_tensor(c, 0), order);
    return call_return_as(c, tacit_permute(norm(c, x, (int)(rank - axes.rank)), back), ONNX_FLOAT);
}

static bool record_layer_norm(call *c) {
    return record_norm(c, layer_norm);
}

static bool record_rms_norm(call *c) {
    return record_norm(c, rms_norm);
}

static bool record_scores(call *c) {
    double scale = node_real(c->node, "scale", 1);
    return (scale > 0 && scale <= 1)
               ? call_return_as(c, attention_scores(call_tensor(c, 0), call_tensor(c, 1), scale),
                                ONNX_FLOAT)
               : CALL_INVALID(c, "its scale is out of range");
}

static bool record_masked_softmax(call *c) {
    return call_along_axis(c, node_integer(c->node, "stacked", 0) ? softmax_under_stacked_masks
                                                                  : masked_softmax);
}

#define NORM .attributes = {{"axes", .kind = ATTRIBUTE_INTS}, {"epsilon", .kind = ATTRIBUTE_FLOAT}}

static const onnx_operator shortcuts[] = {
    {"LayerNorm", 1, 1, NORM, .record = record_layer_norm},
    {"MaskedSoftmax", 1, 1,
     .attributes = {{"axis", .kind = ATTRIBUTE_INT}, {"stacked", .kind = ATTRIBUTE_INT}},
     .record = record_masked_softmax},
    {"RMSNorm", 1, 1, NORM, .record = record_rms_norm},
    {"Scores", 2, 2, .attributes = {{"scale", .kind = ATTRIBUTE_FLOAT}}, .record = record_scores},
};

const onnx_operator *shortcut_named(const char *name) {
    for (size_t i = 0; i < sizeof shortcuts / sizeof *shortcuts; i++) {
        if (strcmp(shortcuts[i].name, name) == 0) {
            return &shortcuts[i];
        }
    }
    return operator_named(name);
}
