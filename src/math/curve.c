#include "src/math/curve.h"

#include <math.h>

/* An unbounded x finds its piece at this scale. */
#define OPEN_END_SCALE 5
/* A bounded one does so by this many bits, the most that one round of AND gates can compare. */
#define BOUNDED_BITS 15

static graph_node *horner(recorder *r, graph_node *x, const cubic_pieces *pieces,
                          const intervals *found, const curve *c) {
    const int *scales = pieces->scales;
    graph_node *value = look_up(r, found, pieces->coefficients[DEGREE], scales[DEGREE]);
    for (int k = DEGREE - 1; k >= 0; k--) {
        graph_node *term = look_up(r, found, pieces->coefficients[k], scales[k]);
        int64_t scale = c->rounds_between && k ? scales[DEGREE] : scales[k];
        value = sum_at(r, exact_product(r, value, x), term, scale);
    }
    return value;
}

graph_node *follow_curve(recorder *r, graph_node *x, curve c, int64_t scale, graph_node **beyond) {
    int64_t wide = scale_of(x);
    int end_scale = OPEN_END_SCALE;
    if (!c.open_below && !c.open_above) {
        int whole_bits = 0;
        frexp(fmax(-c.low, c.high), &whole_bits);
        wide = WORD_BITS - whole_bits;
        end_scale = BOUNDED_BITS - whole_bits;
    }
    c.input_bits = (int)min_i64(c.input_bits, scale_of(x));
    cubic_pieces pieces;
    if (!call_ok(r) || !fit_curve(&c, end_scale, &pieces)) {
        return refuse(r, TACIT_UNSUPPORTED, "no approximation is accurate enough");
    }
    intervals found =
        find_intervals(r, coarsened(r, x, wide, end_scale), pieces.ends, pieces.count);
    if (beyond) {
        *beyond = found.reached[found.count - 1];
    }
    return rescale(r, horner(r, rescale(r, x, c.input_bits), &pieces, &found, &c), scale);
}
