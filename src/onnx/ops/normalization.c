/* Batch norm and dropout, for inference. The owner folds the one and removes the other. */
#include <string.h>

#include "src/onnx/call.h"
#include "src/onnx/graph.h"
#include "src/tensor/runtime.h"
#include "tacit/ops.h"

static bool refuse_training(model_graph *graph, const graph_node *node) {
    return node_fail(graph->error, &node->described, TACIT_UNSUPPORTED,
                     "training_mode is not supported; export the model after calling eval()");
}

/* Opset 6 trains unless told otherwise. */
static bool trains_by_default(const model_graph *graph, const graph_node *node) {
    return graph->described.opset == 6 && !node_integer(&node->described, "is_test", 0);
}

static bool prepare_dropout(model_graph *graph, graph_node *node) {
    const graph_value *mode = graph_input(node, 2);
    number training = {.integer = trains_by_default(graph, node)};
    if (mode) {
        const stored_tensor *stored = mode->weight ? mode->weight->source : NULL;
        if (!stored || stored->type != ONNX_BOOL || stored->count != 1) {
            return node_fail(graph->error, &node->described, TACIT_UNSUPPORTED,
                             "its training_mode must be one boolean, stored in the model");
        }
        if (!stored_read(graph->file, stored, 0, 1, &training)) {
            return false;
        }
    }
    graph_pass_through(node);
    return !training.integer || refuse_training(graph, node);
}

static bool prepare_batch_norm(model_graph *graph, graph_node *node) {
    /* Before opset 14, only asking for the statistics marks training. */
    bool training =
        trains_by_default(graph, node) || node_integer(&node->described, "training_mode", 0);
    for (size_t i = 1; i < node->source->n_output; i++) {
        training |= node->source->output[i][0] != '\0';
    }
    if (training) {
        return refuse_training(graph, node);
    }
    return node_integer(&node->described, "spatial", 1) == 1 ||
           node_fail(graph->error, &node->described, TACIT_UNSUPPORTED,
                     "spatial=0 is not supported");
}

static const weight_recipe *real_weight(const graph_value *value) {
    bool usable = value && value->weight && type_is_real(value->weight->type) &&
                  value->weight->formula == WEIGHT_PLAIN;
    return usable ? value->weight : NULL;
}

static const batch_norm *read_batch_norm(model_graph *graph, const graph_node *node) {
    batch_norm *norm = ARENA_NEW(graph->memory, batch_norm, 1);
    for (int part = 0; norm && part < NORM_PARTS; part++) {
        const weight_recipe *weight = real_weight(graph_input(node, 1 + (size_t)part));
        if (!weight || weight->shape.rank != 1 ||
            (part > 0 && weight->source->count != norm->channels)) {
            node_fail(graph->error, &node->described, TACIT_UNSUPPORTED,
                      "its scale, bias, mean and variance must be stored in the model, as real "
                      "vectors of one length");
            return NULL;
        }
        norm->parts[part] = weight->source;
        norm->channels = weight->source->count;
        norm->epsilon = node_real(&node->described, "epsilon", 1e-5F);
    }
    return norm;
}

/* Where the output channels lie in a layer's weight. False if it has no such layout. */
static bool find_channels(const model_graph *graph, const graph_node *layer, tacit_shape shape,
                          size_t channels, channel_layout *layout) {
    const char *type = layer->op->name;
    int64_t axis = 0;
    int64_t groups = 1;
    if (strcmp(type, "ConvTranspose") == 0) {
        axis = 1;
        groups = node_integer(&layer->described, "group", 1);
    } else if (strcmp(type, "Gemm") == 0 && graph->described.opset < 29) {
        /* From opset 29 its result need not be a matrix, with the channels last. */
        axis = node_integer(&layer->described, "transB", 0) ? 0 : 1;
    } else if (strcmp(type, "Conv") != 0) {
        return false;
    }
    if (shape.rank < 2 || shape_size(shape) == 0 || groups < 1 || shape.dims[0] % groups != 0 ||
        (size_t)(shape.dims[axis] * groups) != channels) {
        return false;
    }
    *layout = (channel_layout){.run = shape_span(shape, axis + 1, shape.rank),
                               .per_group = (size_t)shape.dims[axis],
                               .group_size = shape_size(shape) / (size_t)groups};
    return true;
}

static bool is_per_channel(const weight_recipe *bias, size_t channels) {
    size_t count = shape_size(bias->shape);
    return count == 1 ||
           (count == channels && (size_t)bias->shape.dims[bias->shape.rank - 1] == channels);
}

static weight_recipe per_channel(const batch_norm *norm, weight_formula formula,
                                 const weight_recipe *source) {
    return (weight_recipe){.formula = formula,
                           .type = norm->parts[NORM_SCALE]->type,
                           .shape = norm->parts[NORM_SCALE]->shape,
                           .source = source ? source->source : NULL,
                           .factor = source ? source->factor : 1,
                           .norm = norm,
                           .channels = {1, norm->channels, norm->channels}};
}

/* Folded weights are new values, so other readers of the stored ones are unaffected. */
static bool fold_batch_norm(model_graph *graph, graph_node *node) {
    const batch_norm *norm = read_batch_norm(graph, node);
    if (!norm) {
        return false;
    }
    graph_node *layer = node->inputs[0]->readers == 1 ? node->inputs[0]->producer : NULL;
    const weight_recipe *kernel = layer ? real_weight(graph_input(layer, 1)) : NULL;
    const weight_recipe *bias = layer ? real_weight(graph_input(layer, 2)) : NULL;
    channel_layout layout;
    if (!kernel || !find_channels(graph, layer, kernel->shape, norm->channels, &layout) ||
        (graph_input(layer, 2) && !(bias && is_per_channel(bias, norm->channels)))) {
        node->described.n_inputs = 3;
        return graph_set_weight(graph, node, 1, per_channel(norm, WEIGHT_NORM_FACTOR, NULL)) &&
               graph_set_weight(graph, node, 2, per_channel(norm, WEIGHT_NORM_TERM, NULL));
    }
    weight_recipe scaled = *kernel;
    scaled.formula = WEIGHT_NORM_FACTOR;
    scaled.norm = norm;
    scaled.channels = layout;
    layer->outputs[0] = node->outputs[0];
    layer->outputs[0]->producer = layer;
    node->removed = true;
    return graph_set_weight(graph, layer, 1, scaled) &&
           graph_set_weight(graph, layer, 2, per_channel(norm, WEIGHT_NORM_TERM, bias));
}

/* As announced, it takes a slope and an offset for each channel. */
static bool record_batch_norm(call *c) {
    operand x = call_input(c, 0);
    operand slope = call_input(c, 1);
    operand offset = call_input(c, 2);
    if (x.shape.rank < 2 || !shape_equal(&slope.shape, &TACIT_SHAPE(x.shape.dims[1]))) {
        return CALL_INVALID(c, "parameters of shape %s do not fit an input of shape %s",
                            shape_to_text(slope.shape).text, shape_to_text(x.shape).text);
    }
    tacit_shape column = {.rank = x.shape.rank - 1};
    for (int64_t i = 0; i < column.rank; i++) {
        column.dims[i] = i == 0 ? x.shape.dims[1] : 1;
    }
    return call_require_reals(c) && operand_reshape(c, &slope, column) &&
           operand_reshape(c, &offset, column) &&
           call_return(c, tacit_add(tacit_mul(call_tensor(c, 0), operand_tensor(c->party, slope)),
                                    operand_tensor(c->party, offset)));
}

const onnx_operator normalization_operators[] = {
    {"BatchNormalization", 3, 5, .refused_output = "statistics",
     .attributes = {{"epsilon", ATTRIBUTE_FLOAT, .owner_only = true},
                    {"momentum", ATTRIBUTE_FLOAT, .owner_only = true},
                    {"training_mode", ATTRIBUTE_INT, .owner_only = true},
                    {"is_test", ATTRIBUTE_INT, .last_opset = 6, .owner_only = true},
                    {"spatial", ATTRIBUTE_INT, .last_opset = 8, .owner_only = true}},
     .prepare = prepare_batch_norm, .fold = fold_batch_norm, .record = record_batch_norm},
    {"Dropout", 1, 3, .refused_output = "mask",
     .attributes = {{"seed", ATTRIBUTE_INT, .owner_only = true},
                    {"is_test", ATTRIBUTE_INT, .last_opset = 6, .owner_only = true},
                    {"ratio", ATTRIBUTE_FLOAT, .last_opset = 11, .owner_only = true}},
     .prepare = prepare_dropout},
    {0},
};
