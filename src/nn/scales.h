/* Arithmetic whose scales the caller controls, in forward and backward passes alike. */
#ifndef SRC_NN_SCALES_H
#define SRC_NN_SCALES_H

#include "src/tensor/nodes.h"

/* At the finer of the two scales, where `add` and `subtract` would round to the coarser. */
graph_node *fine_sum(recorder *r, graph_node *a, graph_node *b);
graph_node *fine_difference(recorder *r, graph_node *a, graph_node *b);

/* A public scalar, rounded to `scale`. Plans do not depend on its value. */
graph_node *number_at(recorder *r, double value, int64_t scale);
/* x / 2^bits at `scale`. */
graph_node *halved(recorder *r, graph_node *x, int64_t bits, int64_t scale);

/* The least k with count <= 2^k. */
int64_t bits_to_hold(int64_t count);
/* The scale at which a positive number has `bits` significant bits. */
int64_t scale_for_digits(double value, int64_t bits);

#endif
