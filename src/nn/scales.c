#include "src/nn/scales.h"

#include <math.h>

graph_node *fine_sum(recorder *r, graph_node *a, graph_node *b) {
    return sum_at(r, a, b, max_i64(scale_of(a), scale_of(b)));
}

graph_node *fine_difference(recorder *r, graph_node *a, graph_node *b) {
    return difference_at(r, a, b, max_i64(scale_of(a), scale_of(b)));
}

graph_node *halved(recorder *r, graph_node *x, int64_t bits, int64_t scale) {
    return rescale(r, with_scale(r, x, scale_of(x) + bits), scale);
}

int64_t scale_for_digits(double value, int64_t bits) {
    int exponent = 0;
    frexp(value, &exponent);
    return bits - exponent;
}
