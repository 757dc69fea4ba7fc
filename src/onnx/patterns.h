/* What the owner recognises in a settled graph.
 *
 * The nodes stay as they are. The last one of a pattern gets a shortcut, which the parties record
 * in its place, and the scalars that the match rests on become public. */
#ifndef SRC_ONNX_PATTERNS_H
#define SRC_ONNX_PATTERNS_H

#include "src/onnx/training.h"

/* GELU, SiLU, layer and RMS norm, and attention's scaled scores. */
bool graph_find_patterns(model_graph *graph);
/* Stored values that are too large for a weight, but only ever mask a softmax. They become
 * `size`, which is mask_size(party). */
bool graph_find_masks(model_graph *graph, double size);

/* Makes `node` compute `type` of one or two values instead. NULL on failure. */
Arch__Node *shortcut_add(model_graph *graph, graph_node *node, const char *type, graph_value *first,
                         graph_value *second);
/* `shortcut` and the result are NULL after a failure. */
Arch__Attribute *shortcut_set(model_graph *graph, Arch__Node *shortcut, const char *name,
                              attribute_kind kind);

static inline bool is_made_by(const graph_value *value, const char *type) {
    return value && value->producer && node_is(value->producer, type);
}

/* Such a cast changes no value. */
static inline bool casts_to_real(const graph_node *node) {
    int64_t to = node_integer(&node->described, "to", 0);
    return node_is(node, "Cast") && to == (int)to && onnx_type_name((int)to) &&
           type_is_real((onnx_type)to);
}

#endif
