/* More arithmetic at chosen scales, for the layers and the optimisers. */
#ifndef SRC_NN_SCALES_H
#define SRC_NN_SCALES_H

#include "src/math/words.h"

/* At the finer of the two scales, where `add` and `subtract` would round to the coarser. */
graph_node *fine_sum(recorder *r, graph_node *a, graph_node *b);
graph_node *fine_difference(recorder *r, graph_node *a, graph_node *b);

/* x / 2^bits at `scale`. */
graph_node *halved(recorder *r, graph_node *x, int64_t bits, int64_t scale);

/* The scale at which a positive number has `bits` significant bits. */
int64_t scale_for_digits(double value, int64_t bits);

#endif
