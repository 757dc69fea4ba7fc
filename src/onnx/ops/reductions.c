/* Sums, means, norms and maxima along axes. */
#include "src/onnx/elementwise.h"
#include "src/tensor/runtime.h"
#include "tacit/functions.h"

typedef tacit_tensor reduction(tacit_tensor x, tacit_axes axes, bool keep_dims);

static bool record_reduction(call *c, reduction *reduce) {
    integer_list given;
    tacit_axes axes;
    if (!call_integers(c, 1, "axes", &given) ||
        !call_axes(c, given, call_input(c, 0).shape.rank, &axes)) {
        return false;
    }
    if (given.count == 0 && node_integer(c->node, "noop_with_empty_axes", 0)) {
        return call_return(c, call_tensor(c, 0));
    }
    return call_return(c, reduce(call_tensor(c, 0), axes, node_integer(c->node, "keepdims", 1)));
}

static bool record_reduce_sum(call *c) {
    return record_reduction(c, tacit_sum);
}

static bool record_reduce_max(call *c) {
    return record_reduction(c, tacit_max);
}

static bool record_reduce_mean(call *c) {
    if (!type_is_real(call_input(c, 0).type)) {
        return CALL_UNSUPPORTED(c, "a mean of integers, which ONNX rounds, is not supported");
    }
    return record_reduction(c, tacit_mean);
}

static tacit_tensor sum_of_squares(tacit_tensor x, tacit_axes axes, bool keep_dims) {
    return tacit_sum(tacit_mul(x, x), axes, keep_dims);
}

static tacit_tensor sum_of_magnitudes(tacit_tensor x, tacit_axes axes, bool keep_dims) {
    return tacit_sum(tensor_magnitude(x), axes, keep_dims);
}

static bool record_norm(call *c, reduction *reduce) {
    /* Runtimes disagree on whether no axes then means x itself. */
    if (!type_is_real(call_input(c, 0).type) || node_integer(c->node, "noop_with_empty_axes", 0)) {
        return CALL_UNSUPPORTED(c, "it takes real numbers, without noop_with_empty_axes");
    }
    return record_reduction(c, reduce);
}

static bool record_reduce_l1(call *c) {
    return record_norm(c, sum_of_magnitudes);
}

static bool record_reduce_l2(call *c) {
    return record_norm(c, tacit_norm);
}

static bool record_reduce_sum_square(call *c) {
    return record_norm(c, sum_of_squares);
}

/* Exporters count elements with it. */
static bool record_reduce_prod(call *c) {
    operand x = call_input(c, 0);
    if (!x.numbers || x.type != ONNX_INT64 || x.shape.rank > 1 ||
        node_integer(c->node, "noop_with_empty_axes", 0)) {
        return CALL_UNSUPPORTED(c, "it is supported only on a vector that comes from shapes");
    }
    bool keep_dims = node_integer(c->node, "keepdims", 1);
    c->outputs[0].type = x.type;
    number *product = operand_new_numbers(
        c, c->outputs, keep_dims && x.shape.rank ? TACIT_SHAPE(1) : TACIT_SCALAR);
    if (!product) {
        return false;
    }
    product->integer = 1;
    for (size_t i = 0; i < shape_size(x.shape); i++) {
        if (__builtin_mul_overflow(product->integer, x.numbers[i].integer, &product->integer)) {
            return CALL_INVALID(c, "it overflows");
        }
    }
    return true;
}

static bool record_global_pool(call *c, reduction *reduce) {
    tacit_shape shape = call_input(c, 0).shape;
    if (shape.rank < 3) {
        return CALL_INVALID(c, "it takes [batch, channels, ...], not %s",
                            shape_to_text(shape).text);
    }
    tacit_axes axes = {.rank = shape.rank - 2};
    for (int64_t i = 0; i < axes.rank; i++) {
        axes.dims[i] = i + 2;
    }
    return call_require_reals(c) && call_return(c, reduce(call_tensor(c, 0), axes, true));
}

static bool record_global_average_pool(call *c) {
    return record_global_pool(c, tacit_mean);
}

static bool record_global_max_pool(call *c) {
    return record_global_pool(c, tacit_max);
}

static bool record_argmax(call *c) {
    operand x = call_input(c, 0);
    bool from_end = node_integer(c->node, "select_last_index", 0);
    int axis = 0;
    if (!call_axis(c, node_integer(c->node, "axis", 0), x.shape.rank, &axis)) {
        return false;
    }
    number last = {.integer = x.shape.dims[axis] - 1};
    if (from_end && !operand_slice(c, &x, axis, last.integer, x.shape.dims[axis], -1)) {
        return false;
    }
    tacit_tensor index =
        tacit_argmax(operand_tensor(c->party, x), axis, node_integer(c->node, "keepdims", 1));
    if (from_end) {
        operand end = {.type = ONNX_INT64, .numbers = &last};
        index = tacit_sub(operand_tensor(c->party, end), index);
    }
    return call_return_as(c, index, ONNX_INT64);
}

/* Adds in steps that double, which serves numbers and tensors alike. */
static bool accumulate(const call *c, operand *x, int axis) {
    int64_t length = x->shape.dims[axis];
    bool ok = true;
    for (int64_t step = 1; ok && step < length; step *= 2) {
        operand parts[2] = {*x, *x};
        operand earlier = *x;
        ok = operand_slice(c, &parts[0], axis, 0, step, 1) &&
             operand_slice(c, &parts[1], axis, step, length - step, 1) &&
             operand_slice(c, &earlier, axis, 0, length - step, 1) &&
             operand_combine(c, BINARY_ADD, &parts[1], earlier) &&
             operand_concat(c, x, parts, 2, axis);
    }
    return ok;
}

static bool record_cumsum(call *c) {
    operand x = call_input(c, 0);
    operand *y = c->outputs;
    bool reverse = node_integer(c->node, "reverse", 0);
    int64_t given = 0;
    int axis = 0;
    *y = x;
    return call_public_integer(c, 1, "axis", &given) && call_axis(c, given, x.shape.rank, &axis) &&
           (!reverse || operand_flip(c, y, axis)) && accumulate(c, y, axis) &&
           (!reverse || operand_flip(c, y, axis)) &&
           (!node_integer(c->node, "exclusive", 0) || operand_combine(c, BINARY_SUB, y, x));
}

#define REDUCTION(last_opset_with_attribute)                                                       \
    .public_inputs = {NULL, "axes"},                                                               \
    .attributes = {{"keepdims", .kind = ATTRIBUTE_INT},                                            \
                   {"noop_with_empty_axes", .kind = ATTRIBUTE_INT},                                \
                   {"axes", ATTRIBUTE_INTS, .last_opset = (last_opset_with_attribute)}}

const onnx_operator reduction_operators[] = {
    {"ArgMax", 1, 1, .compares = true,
     .attributes = {{"axis", .kind = ATTRIBUTE_INT},
                    {"keepdims", .kind = ATTRIBUTE_INT},
                    {"select_last_index", .kind = ATTRIBUTE_INT}},
     .record = record_argmax},
    {"CumSum", 2, 2, .public_inputs = {NULL, "axis"}, .in_clear = true,
     .attributes = {{"exclusive", .kind = ATTRIBUTE_INT}, {"reverse", .kind = ATTRIBUTE_INT}},
     .record = record_cumsum},
    {"GlobalAveragePool", 1, 1, .record = record_global_average_pool},
    {"GlobalMaxPool", 1, 1, .record = record_global_max_pool},
    {"ReduceL1", 1, 2, REDUCTION(17), .record = record_reduce_l1},
    {"ReduceL2", 1, 2, REDUCTION(17), .record = record_reduce_l2},
    {"ReduceMax", 1, 2, REDUCTION(17), .record = record_reduce_max},
    {"ReduceMean", 1, 2, REDUCTION(17), .record = record_reduce_mean},
    {"ReduceProd", 1, 2, REDUCTION(17), .in_clear = true, .record = record_reduce_prod},
    {"ReduceSum", 1, 2, REDUCTION(12), .record = record_reduce_sum},
    {"ReduceSumSquare", 1, 2, REDUCTION(17), .record = record_reduce_sum_square},
    {0},
};
