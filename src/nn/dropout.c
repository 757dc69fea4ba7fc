#include <math.h>

#include "src/nn/scales.h"
#include "tacit/layers.h"

/* With as few fraction bits as hold it, so that a rate of 0.5 needs no rounding at all. */
static graph_node *gain_word(recorder *r, double gain) {
    int64_t scale = weight_scale(r->party);
    int64_t word = llrint(ldexp(gain, (int)scale));
    for (; scale > 0 && word % 2 == 0; scale--) {
        word /= 2;
    }
    return public_word(r, TACIT_REAL, scale, word);
}

/* The gain goes into the mask, where it is exact, and leaves one product with x. */
static graph_node *dropout(recorder *r, graph_node *x, double rate) {
    double gain = rate < 1 ? 1 / (1 - rate) : 0;
    if (!(rate >= 0 && rate <= 1)) {
        return refuse(r, TACIT_INVALID, "the rate must be from 0 to 1, not %g", rate);
    }
    if (rate == 0 || !call_ok(r)) {
        return x;
    }
    if (gain >= party_input_limit(r->party)) {
        return refuse(r, TACIT_OUT_OF_RANGE, "the rate %.17g is too close to 1", rate);
    }
    x = as_real(r, x);
    graph_node *mask = multiply(r, random_bits(r, shape_of(x), 1 - rate), gain_word(r, gain));
    return multiply_at_scale(r, x, mask, x->spec.scale);
}

tacit_tensor tacit_dropout(tacit_tensor x, double rate) {
    recorder r = begin_call("dropout", x.party);
    return end_call(&r, dropout(&r, use(&r, x), rate));
}
