/* Losses. Each is a mean, as in PyTorch, and gives a scalar. Operands never broadcast: [N] against
 * [N, 1] is refused. A loss's value is computed only if it is opened; its gradient needs less. */
#ifndef TACIT_LOSSES_H
#define TACIT_LOSSES_H

#include "tensor.h"

/* logits: [classes] or [batch, classes, ...]. The target is either class indices, as integers in
 * that shape less the class axis, or probabilities in the logits' own shape. An index outside
 * [0, classes) is refused in a public input. Any other adds nothing to the loss or the gradient,
 * but counts in the mean's divisor. */
TACIT_API tacit_tensor tacit_cross_entropy(tacit_tensor logits, tacit_tensor target);
/* Binary cross-entropy of sigmoid(logits), with targets from 0 to 1. */
TACIT_API tacit_tensor tacit_bce(tacit_tensor logits, tacit_tensor target);
TACIT_API tacit_tensor tacit_mse(tacit_tensor prediction, tacit_tensor target);
TACIT_API tacit_tensor tacit_l1(tacit_tensor prediction, tacit_tensor target);

#endif
