#ifndef SRC_NN_ONE_HOT_H
#define SRC_NN_ONE_HOT_H

#include "src/tensor/nodes.h"

/* From integers [outer, 1, inner] to [outer, length, inner], with a 1 at each index. An index
 * outside [0, length) gives only zeros. `length` is at least 1. */
graph_node *one_hot(recorder *r, graph_node *indices, int64_t length);

#endif
