#include "src/nn/scales.h"

#include <math.h>

static graph_node *combine_finely(recorder *r, graph_op op, graph_node *a, graph_node *b) {
    node_spec spec = spec_for(op, broadcast_shapes(r, shape_of(a), shape_of(b)), TACIT_REAL,
                              max_i64(a->spec.scale, b->spec.scale));
    return record(r, &spec, (graph_node *[]){a, b}, 2);
}

graph_node *fine_sum(recorder *r, graph_node *a, graph_node *b) {
    return combine_finely(r, OP_ADD, a, b);
}

graph_node *fine_difference(recorder *r, graph_node *a, graph_node *b) {
    return combine_finely(r, OP_SUBTRACT, a, b);
}

graph_node *number_at(recorder *r, double value, int64_t scale) {
    return public_word(r, TACIT_REAL, scale, llrint(ldexp(value, (int)scale)));
}

graph_node *halved(recorder *r, graph_node *x, int64_t bits, int64_t scale) {
    graph_node *factor = public_word(r, TACIT_REAL, bits, 1);
    return rescale(r, multiply_at_scale(r, x, factor, x->spec.scale + bits), scale);
}

int64_t bits_to_hold(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

int64_t scale_for_digits(double value, int64_t bits) {
    int exponent = 0;
    frexp(value, &exponent);
    return bits - exponent;
}
