/* Each row's own gradient, from the ordinary backward pass.
 *
 * That pass gives a parameter's gradient as linear operations on sums over the rows. Here those
 * operations are recorded again with the sums left undone. So whatever has a derivative has per-row
 * gradients, and it succeeds only where each row's part depends on that row alone. */
#ifndef SRC_DP_PER_ROW_H
#define SRC_DP_PER_ROW_H

#include "src/tensor/nodes.h"

/* Either `whole`, as [rows, values]; or two factors, [rows, m] and [rows, n], whose outer products
 * are the gradients before the rearrangements from `product` to `gradient`. */
typedef struct {
    graph_node *whole;
    graph_node *factors[2];
    graph_node *product, *gradient;
    const char *stuck_at; /* after a failure, the label of the operation in the way, or NULL */
} row_gradients;

/* `batch` has the serial number and the count of the rows. False if they cannot be told apart. */
bool split_by_row(recorder *r, graph_node *gradient, node_rows batch, bool may_factor,
                  row_gradients *split);
/* Rearranges an [m, n] sum of outer products into the gradient's shape, exactly. */
graph_node *arrange_like_gradient(recorder *r, const row_gradients *split, graph_node *sum);

#endif
