/* How gradients flow through recorded nodes.
 *
 * Every graph operation has a derivative (src/autograd/rules.c). Code that approximates a function,
 * or plays with scales, computes from detached operands instead and states the gradient itself. */
#ifndef SRC_TENSOR_DERIVATIVE_H
#define SRC_TENSOR_DERIVATIVE_H

#include "src/tensor/record.h"

/* In a backward pass, sums and products come out at this scale, or coarser if that is exact. */
#define GRADIENT_SCALE ((int64_t)24)
/* A gradient that public factors have made small may be this fine until its next product. */
#define FINEST_GRADIENT_SCALE ((int64_t)44)

/* Records the gradient for sources[index], given that of the result, in the source's shape or one
 * that it broadcasts to; NULL if there is none. `upstream` may have any scale. */
typedef graph_node *gradient_rule(recorder *r, graph_node *upstream, graph_node *const *sources,
                                  int32_t index);

/* Whether a result that is recorded from x now would be tracked. */
bool wants_gradient(const recorder *r, const graph_node *x);
graph_node *detach(recorder *r, graph_node *x);
/* x detached, and declared to depend on the sampled rows in this way. */
graph_node *with_rows(recorder *r, graph_node *x, node_rows rows);
/* `value`, whose gradient goes by `rule` to those of `sources` that are tracked. The others are
 * whatever else the rule reads. They cost nothing unless a gradient is computed. */
graph_node *with_gradient(recorder *r, graph_node *value, gradient_rule *rule,
                          graph_node *const *sources, int32_t count);
/* The same for an element-wise function of x whose derivative is `slope`. */
graph_node *with_slope(recorder *r, graph_node *value, graph_node *x, graph_node *slope);

/* For record(): sets a new node's gradient flags, and marks what its derivative reads. */
void track(const recorder *r, graph_node *node);

#endif
