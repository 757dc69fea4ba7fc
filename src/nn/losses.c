/* Each loss states its slopes directly, so that training never computes the loss itself. */
#include "tacit/losses.h"

#include <math.h>

#include "src/math/math.h"
#include "src/nn/one_hot.h"
#include "src/nn/scales.h"

/* What a loss's gradient rule reads. The slopes are those of the terms' sum. */
enum { PREDICTION, TARGET, PREDICTION_SLOPE, TARGET_SLOPE, TERMS, LOSS_SOURCES };

static graph_node *loss_rule(recorder *r, graph_node *upstream, graph_node *const *sources,
                             int32_t index) {
    graph_node *slope = sources[PREDICTION_SLOPE + index];
    double share = 1 / (double)count_of(sources[TERMS]);
    /* Only a public factor gains the bits that keep a small share precise. */
    return upstream->spec.owner == TACIT_ALL ? multiply(r, slope, times_number(r, upstream, share))
                                             : times_number(r, multiply(r, slope, upstream), share);
}

/* Halving first lets the sum pass the range, as long as the mean does not. */
static graph_node *mean_of(recorder *r, graph_node *terms) {
    int64_t scale = r->party->frac_bits;
    int64_t count = count_of(terms);
    int64_t bits = bits_for(count);
    graph_node *sum = sum_over(r, rescale(r, terms, scale), TACIT_ALL_AXES, false);
    return times_number(r, halved(r, sum, bits, scale), ldexp(1, (int)bits) / (double)count);
}

static graph_node *loss_of(recorder *r, graph_node *const sources[LOSS_SOURCES]) {
    if (count_of(sources[TERMS]) == 0) {
        refuse(r, TACIT_INVALID, "an empty tensor has no mean loss");
    }
    return call_ok(r)
               ? with_gradient(r, mean_of(r, sources[TERMS]), loss_rule, sources, LOSS_SOURCES)
               : placeholder();
}

static bool same_shapes(recorder *r, const graph_node *prediction, const graph_node *target) {
    if (!shape_equal(&prediction->spec.shape, &target->spec.shape)) {
        refuse(r, TACIT_INVALID, "the target must have the prediction's shape %s, not %s",
               shape_to_text(shape_of(prediction)).text, shape_to_text(shape_of(target)).text);
    }
    return call_ok(r);
}

static graph_node *mse(recorder *r, graph_node *prediction, graph_node *target) {
    if (!same_shapes(r, prediction, target)) {
        return placeholder();
    }
    graph_node *error =
        rescale(r, subtract(r, detach(r, prediction), detach(r, target)), r->party->frac_bits);
    graph_node *slope = add(r, error, error);
    return loss_of(r, (graph_node *[]){prediction, target, slope, negate(r, slope),
                                       multiply(r, error, error)});
}

static graph_node *l1(recorder *r, graph_node *prediction, graph_node *target) {
    if (!same_shapes(r, prediction, target)) {
        return placeholder();
    }
    graph_node *error = combine(r, OP_DIFFERENCE, detach(r, prediction), detach(r, target));
    graph_node *sign = integer_sign(r, error);
    graph_node *over = excess(r, error, 0);
    graph_node *size = subtract(r, add(r, over, over), error);
    return loss_of(r, (graph_node *[]){prediction, target, sign, negate(r, sign), size});
}

static graph_node *bce(recorder *r, graph_node *logits, graph_node *target) {
    if (!same_shapes(r, logits, target)) {
        return placeholder();
    }
    graph_node *x = detach(r, logits);
    graph_node *chance = detach(r, target);
    graph_node *slope = fine_difference(r, scaled_sigmoid(r, x, GRADIENT_SCALE), chance);
    graph_node *terms =
        subtract(r, scaled_softplus(r, x, r->party->frac_bits), multiply(r, x, chance));
    return loss_of(r, (graph_node *[]){logits, target, slope, negate(r, x), terms});
}

/* The target in the logits' shape. */
static graph_node *class_chances(recorder *r, graph_node *target, tacit_shape logits,
                                 int64_t axis) {
    if (shape_equal(&target->spec.shape, &logits)) {
        return target;
    }
    tacit_shape indexed = {0};
    for (int64_t i = 0; i < logits.rank; i++) {
        if (i != axis) {
            indexed.dims[indexed.rank++] = logits.dims[i];
        }
    }
    if (target->spec.type == TACIT_REAL || !shape_equal(&target->spec.shape, &indexed)) {
        return refuse(r, TACIT_INVALID,
                      "the target must be integer classes %s or probabilities %s, not %s %s",
                      shape_to_text(indexed).text, shape_to_text(logits).text,
                      target->spec.type == TACIT_REAL ? "reals" : "integers",
                      shape_to_text(shape_of(target)).text);
    }
    axis_settings along = axes_as_one(&logits, axis, axis + 1);
    refuse_known_outside(r, target, axis, 0, along.length);
    graph_node *indices = reshape(r, target, TACIT_SHAPE(along.outer, 1, along.inner));
    return reshape(r, one_hot(r, indices, along.length), logits);
}

static graph_node *cross_entropy(recorder *r, graph_node *logits, graph_node *target) {
    tacit_shape shape = shape_of(logits);
    if (shape.rank == 0 || count_of(logits) == 0) {
        return refuse(r, TACIT_INVALID, "the logits must be [batch, classes] and not empty, not %s",
                      shape_to_text(shape).text);
    }
    int64_t axis = shape.rank > 1;
    graph_node *chances = class_chances(r, detach(r, target), shape, axis);
    graph_node *softmax = placeholder();
    graph_node *surprise =
        negate(r, scaled_log_softmax(r, detach(r, logits), axis, r->party->frac_bits, &softmax));
    graph_node *terms = sum_over(r, multiply(r, chances, surprise), TACIT_AXES(axis), false);
    /* Usually 1, but 0 for an index out of range, and a row's weight if the target has one. */
    graph_node *mass = sum_over(r, chances, TACIT_AXES(axis), true);
    graph_node *slope =
        fine_difference(r, multiply_at_scale(r, softmax, mass, GRADIENT_SCALE), chances);
    return loss_of(r, (graph_node *[]){logits, target, slope, surprise, terms});
}

tacit_tensor tacit_cross_entropy(tacit_tensor logits, tacit_tensor target) {
    return call_binary("cross_entropy", logits, target, cross_entropy);
}

tacit_tensor tacit_bce(tacit_tensor logits, tacit_tensor target) {
    return call_binary("bce", logits, target, bce);
}

tacit_tensor tacit_mse(tacit_tensor prediction, tacit_tensor target) {
    return call_binary("mse", prediction, target, mse);
}

tacit_tensor tacit_l1(tacit_tensor prediction, tacit_tensor target) {
    return call_binary("l1", prediction, target, l1);
}
