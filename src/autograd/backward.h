#ifndef SRC_AUTOGRAD_BACKWARD_H
#define SRC_AUTOGRAD_BACKWARD_H

#include "src/tensor/variable.h"

typedef void gradient_sink(recorder *r, variable *parameter, graph_node *gradient, void *context);

/* Records the gradients of `factor` times the loss. Once all are recorded, they go to `sink` in an
 * order that is the same at every party. */
void backward_pass(recorder *r, graph_node *loss, int64_t factor, gradient_sink *sink,
                   void *context);

#endif
