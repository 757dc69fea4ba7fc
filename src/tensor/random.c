/* Random values that no party knows: each adds a draw of its own. */
#include <math.h>

#include "src/tensor/nodes.h"

/* Comparisons wrap around the ring, so those with 0 and with t differ on two arcs of t words. */
graph_node *random_bits(recorder *r, tacit_shape shape, double probability) {
    if (!(probability > 0 && probability < 1)) {
        return broadcast(r, public_word(r, TACIT_BOOLEAN, 0, probability >= 1), shape);
    }
    node_spec spec = spec_for(OP_RANDOM, shape, TACIT_INTEGER, 0);
    graph_node *words = record(r, &spec, NULL, 0);
    if (call_ok(r)) {
        words->spec.owner = TACIT_SHARED;
    }
    return logical_xor(r, above(r, words, 0), above(r, words, (int64_t)ldexp(probability, 63)));
}
