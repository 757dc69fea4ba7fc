/* The derivatives of the graph's operations. */
#ifndef SRC_AUTOGRAD_RULES_H
#define SRC_AUTOGRAD_RULES_H

#include "src/tensor/nodes.h"

/* The gradient for node->inputs[index] in that input's shape, given the node's own; or NULL. */
graph_node *input_gradient(recorder *r, graph_node *node, int32_t index, graph_node *upstream);
/* The same for an OP_PRODUCT, in any shape that the input broadcasts to. */
graph_node *factor_gradient(recorder *r, graph_node *node, int32_t index, graph_node *upstream);

#endif
