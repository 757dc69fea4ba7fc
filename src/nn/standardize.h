/* The heart of the norm layers. */
#ifndef SRC_NN_STANDARDIZE_H
#define SRC_NN_STANDARDIZE_H

#include "src/tensor/nodes.h"

typedef struct {
    graph_node *value;           /* (x - mean) / sqrt(variance + eps), with its gradient */
    graph_node *mean, *variance; /* [groups], biased and without gradient; free unless used */
} standardized;

/* x is [outer, groups, inner] and not empty. Each group is standardised by its own elements. */
standardized standardize(recorder *r, graph_node *x, double eps);
/* The same for x / sqrt(mean(x^2) + eps). */
graph_node *over_root_mean_square(recorder *r, graph_node *x, double eps);

#endif
