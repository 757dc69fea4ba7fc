/* Testing, inside the protocol, that no value of a run leaves the range of fixed point. */
#ifndef PROTOCOLS_CHECK_H
#define PROTOCOLS_CHECK_H

#include "protocols/lowering.h"

typedef struct {
    mpc_value *misses; /* minus `tested` if all is well, and more otherwise; or NULL */
    int64_t tested;
} range_tally;

/* Each call follows the lowering of its node. `values` are by place in the walk. */
void check_node(lowering *l, range_tally *tally, const graph_node *node, mpc_value *const *values);
void check_product(lowering *l, range_tally *tally, const mpc_product *product, mpc_value *left,
                   mpc_value *right, mpc_value *result);
/* One word that is 1 if any test failed; NULL if nothing needed a test. */
mpc_value *check_verdict(lowering *l, const range_tally *tally);

#endif
