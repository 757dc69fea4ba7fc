#ifndef SRC_TENSOR_DERIVED_ROUND_H
#define SRC_TENSOR_DERIVED_ROUND_H

#include "src/tensor/nodes.h"

/* The exact floor of x, as an integer. */
graph_node *integer_floor(recorder *r, graph_node *x);

#endif
