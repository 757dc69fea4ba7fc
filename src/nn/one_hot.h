#ifndef SRC_NN_ONE_HOT_H
#define SRC_NN_ONE_HOT_H

#include "src/tensor/nodes.h"

/* From integers [outer, 1, inner] to [outer, length, inner], with a 1 at each index. An index
 * outside [0, length) gives only zeros. `length` is at least 1. */
graph_node *one_hot(recorder *r, graph_node *indices, int64_t length);
/* Refuses a public input with an index outside [least, length). `axis` is for the message. */
void refuse_known_outside(recorder *r, const graph_node *indices, int64_t axis, int64_t least,
                          int64_t length);

#endif
